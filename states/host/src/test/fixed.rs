//! The test functions whose names say how they end.

use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::arguments;

use super::Comment;
use super::{Pretence, reaction};
use crate::{Diff, Report, State};

macro_rules! fixed_outcome {
    ($(#[doc = $doc:literal])* $state:ident, $name:literal, $comment:literal, $pretence:expr) => {
        arguments! {
            $(#[doc = $doc])*
            pub struct $state {
                /// Any text.
                name: String,
                /// The result's comment.
                comment: Comment = Comment($comment.into()),
            }
        }

        impl State for $state {
            const NAME: &'static str = $name;
            const REACTS: bool = true;
            type Supplied = ();
            type Observed = ();

            fn observe(&self, (): &(), _: &Observer<'_>) -> Result<()> {
                Ok(())
            }

            fn diff(&self, (): ()) -> Result<Diff> {
                $pretence.diff(&self.comment.0)
            }

            fn react(&self, (): ()) -> Result<Diff> {
                let own = self.diff(())?;
Ok(if own.is_empty() { reaction() } else { own })
            }

            fn apply(&self, diff: Diff, _: &Actor<'_>) -> Result<Report> {
                $pretence.apply(diff)
            }
        }
    };
}

fixed_outcome! {
    /// Does nothing. Other states can require it, as a name for all that it requires.
    ///
    /// ```yaml
    /// base-ready:
    ///   test.nop
    /// ```
    Nop, "test.nop", "Success!", Pretence { succeeds: true, changes: false }
}

fixed_outcome! {
    /// Succeeds, and reports no change.
    ///
    /// ```yaml
    /// fine:
    ///   test.succeed_without_changes
    /// ```
    SucceedWithoutChanges, "test.succeed_without_changes", "Success!",
    Pretence { succeeds: true, changes: false }
}

fixed_outcome! {
    /// Succeeds, and reports a change.
    ///
    /// ```yaml
    /// always-changes:
    ///   test.succeed_with_changes
    /// ```
    SucceedWithChanges, "test.succeed_with_changes", "Success!",
    Pretence { succeeds: true, changes: true }
}

fixed_outcome! {
    /// Fails, and reports no change.
    ///
    /// ```yaml
    /// unsupported:
    ///   test.fail_without_changes:
    ///     - comment: This role needs Debian.
    /// ```
    FailWithoutChanges, "test.fail_without_changes", "Failure!",
    Pretence { succeeds: false, changes: false }
}

fixed_outcome! {
    /// Fails, and reports a change.
    ///
    /// ```yaml
    /// half-done:
    ///   test.fail_with_changes
    /// ```
    FailWithChanges, "test.fail_with_changes", "Failure!",
    Pretence { succeeds: false, changes: true }
}
