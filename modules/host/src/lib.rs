//! How saltmarsh looks at a host and acts on it.
//!
//! An [`Observer`] can only look. Every change is an [`Action`], which an [`Actor`] performs in a
//! real run and [`Host::forecast`] carries forward in a dry run.

mod attempt;
pub mod functions;
pub mod grains;
mod host;
pub mod network;
pub mod process;

pub use attempt::{Attempt, Supervisor};
pub use host::{Action, Actor, Host, Observer};

pub type Result<T> = std::result::Result<T, saltmarsh_model::Failure>;
