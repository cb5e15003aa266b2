//! The visits that are in progress: states of other hosts, and commands that somebody follows.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Weak};

use saltmarsh_host_modules::process::{Command, Shown};
use saltmarsh_host_modules::{Attempt, Result, Supervisor};
use saltmarsh_model::program::Mode;
use saltmarsh_model::wire::{HostCall, Notice};
use saltmarsh_model::{Blob, Failure};

use crate::link::Link;
use crate::run::{RunContext, visit};

/// A visit is over when nothing uses its context any more.
#[derive(Default)]
pub struct Visits(HashMap<u64, Weak<RunContext>>);

impl Visits {
    /// The context of a call that belongs to visit `number`, if that is a state's.
    pub fn context(
        &mut self,
        number: u64,
        call: &HostCall,
        home: Option<&RunContext>,
        is_locked: bool,
        link: &Link,
    ) -> Result<Option<Arc<RunContext>>> {
        let HostCall::Visit(visit) = call else {
            return Ok(self.0.get(&number).and_then(Weak::upgrade));
        };
        let home = home.filter(|_| is_locked || visit.mode == Mode::DryRun);
        let home = home.ok_or_else(|| Failure::new("this run does not hold the host's lock"))?;
        let context = Arc::new(visit::context(home, number, visit, link.for_visit(number)));
        self.0.retain(|_, earlier| earlier.strong_count() > 0);
        self.0.insert(number, Arc::downgrade(&context));
        Ok(Some(context))
    }

    pub fn are_over(&self) -> bool {
        self.0.values().all(|context| context.strong_count() == 0)
    }
}

/// Shows all that the commands of a function print.
pub struct Follower(pub Arc<Link>);

impl Supervisor for Follower {
    fn copy_blob(&self, _: Blob, _: &mut dyn Write, _: &Attempt) -> Result<()> {
        Err(Failure::new("only a state can copy from the controller"))
    }

    fn show_progress(&self, _: &str) {}

    fn shown_of(&self, _: &Command) -> Shown {
        Shown::Everything
    }

    fn show_output(&self, text: String) {
        self.0.notify(Notice::Output { step: 0, text }, true);
    }
}
