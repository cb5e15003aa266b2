//! `test.*`: states that touch nothing, for trying out requisites and for checking input.

pub mod check_pillar;
pub mod configurable;
pub mod fixed;
pub mod show_notification;

use saltmarsh_host_modules::Result;
use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::{Failure, Map, Value};

use crate::changes::old_and_new;
use crate::{Diff, Report};

/// An outcome to act out.
#[derive(Clone, Copy)]
struct Pretence {
    succeeds: bool,
    changes: bool,
}

impl Pretence {
    /// A failure with changes is a change in a plan, and fails when it is applied.
    fn diff(self, comment: &str) -> Result<Diff> {
        if self.changes {
            let change = old_and_new("Unchanged", "Something pretended to change");
            return Ok(Diff::change(comment, Map::new().with("testing", change), Vec::new()));
        }
        if self.succeeds { Ok(Diff::unchanged(comment)) } else { Err(Failure::new(comment)) }
    }

    fn apply(self, Diff { comment, changes, .. }: Diff) -> Result<Report> {
        if self.succeeds {
            return Ok(Report { comment, changes });
        }
        Err(Failure::new(comment).with_changes(changes))
    }
}

fn reaction() -> Diff {
    Diff::change("react", Map::new().with("watch", "fired"), Vec::new())
}

/// Text, or a list of its lines.
#[derive(Clone, Debug, Default)]
pub struct Comment(String);

impl FromArgument for Comment {
    fn kind() -> String {
        "text, or a list".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        Vec::<String>::from_argument(value).map(|lines| Self(lines.join("\n")))
    }

    fn show(&self) -> Option<String> {
        self.0.show()
    }
}
