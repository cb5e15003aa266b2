//! The tree's own Python, and the fallback to `salt-call`.
//!
//! Both run in a *helper*: a Python process that a host's runner keeps for the length of a command.
//! Pillar has one on the controller. The helper's code is in `helper/`.

mod caller;
mod conversation;
mod encoding;
mod files;
mod helpers;
mod routing;

pub use caller::Caller;
pub use conversation::{Callback, Conversation, Turn};
pub use helpers::{ControllerPython, HostPython, start_controller_helper};
pub use routing::Route;
