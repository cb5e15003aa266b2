//! What the end-to-end tests share.
//!
//! ```text
//! let project = Project::new();
//! project.state("main.sls", "
//!     motd:
//!       file.managed:
//!         - name: $ROOT/motd
//!         - contents: hello
//! ");
//! let run = project.local(&["apply", "main"]).json().run();
//! run.assert_exit(0).assert_changed("local", &["motd"]);
//!
//! let Some(lab) = Lab::up(2) else { return };
//! project.on(&lab, &["apply", "main"]).run().assert_exit(0);
//! lab.assert_clean();
//! ```

mod finished;
mod invocation;
mod lab;
mod project;
mod skipping;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use finished::Finished;
pub use invocation::{Invocation, Running};
pub use lab::{Lab, run_downloading};
pub use project::{Project, local_hosts};
pub use rustix::process::Signal;
pub use skipping::{has_kubernetes, has_root, kubernetes_programs, say_skipped};

/// How long a condition may take to come true. Only a failing test waits this long.
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(comes_true(WAIT_TIMEOUT, condition), "gave up waiting until {what}");
}

fn comes_true(within: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + within;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    true
}

/// Text that starts with a line break loses that, and the indentation that its lines share.
fn unindent(text: &str) -> String {
    if text.starts_with('\n') { unindent::unindent(text) } else { text.to_owned() }
}
