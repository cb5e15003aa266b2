//! Runs commands so that a deadline ends the work, not just the waiting.
//!
//! Each command runs under a keeper: a second copy of this program that adopts whatever the
//! command orphans. It holds the deadline itself, and so ends the whole tree even if the runner
//! is killed.

mod capture;
mod command;
mod exported;
mod keeper;
mod login;
mod setting;
mod shell;
mod tree;

pub use command::{Command, Identity, Output, Status, report_commands};
pub use exported::export;
pub(crate) use exported::inherited;
pub use keeper::{Dialogue, KEEPER_ARGUMENT, Shown, become_keeper_if_asked, dismiss_idle_keeper};
pub(crate) use login::{LOGIN_SHELL, forget_environments};
pub use setting::{Setting, Variables, guard_command};
pub use shell::{default_shell, shell_words};
pub use tree::GRACE;
