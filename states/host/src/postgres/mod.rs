//! `postgres_*`. They work through `psql`, which reads its statements from standard input.

pub mod cluster;
pub mod database;
pub mod extension;
pub mod group;
pub mod privileges;
pub mod schema;
pub mod user;

mod grant;
mod password;
mod role;
mod session;
mod sql;

use saltmarsh_host_modules::Action;
use saltmarsh_model::Map;

use crate::Diff;

/// Salt reports a change as one word under the object's name.
fn change(comment: String, name: &str, word: &str, action: Action) -> Diff {
    Diff::change(comment, Map::new().with(name, word), vec![action])
}

fn removal(comment: String, name: &str, action: Action) -> Diff {
    change(comment, name, "Absent", action.removing()).destructive()
}
