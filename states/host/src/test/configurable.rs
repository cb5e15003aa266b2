use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::arguments;

use super::Comment;
use super::Pretence;
use crate::{Diff, Report, State};

arguments! {
    /// Ends as its arguments say.
    ///
    /// ```yaml
    /// rehearsal:
    ///   test.configurable_test_state:
    ///     - changes: false
    ///     - comment: nothing to do
    /// ```
    pub struct Configurable {
        /// Any text.
        name: String,
        /// Whether it reports a change.
        changes: bool = true,
        /// Whether it succeeds.
        result: bool = true,
        /// The result's comment.
        comment: Comment = Comment::default(),
        /// Lines to add to the comment.
        warnings: Vec<String>,
    }
}

impl Configurable {
    fn pretence(&self) -> Pretence {
        Pretence { succeeds: self.result, changes: self.changes }
    }
}

impl State for Configurable {
    const NAME: &'static str = "test.configurable_test_state";
    const REACTS: bool = true;
    type Supplied = ();
    type Observed = ();

    fn observe(&self, (): &(), _: &Observer<'_>) -> Result<()> {
        Ok(())
    }

    fn diff(&self, (): ()) -> Result<Diff> {
        let warnings: String = self.warnings.iter().map(|it| format!("\nwarning: {it}")).collect();
        self.pretence().diff(format!("{}{warnings}", self.comment.0).trim_start())
    }

    fn apply(&self, diff: Diff, _: &Actor<'_>) -> Result<Report> {
        self.pretence().apply(diff)
    }
}
