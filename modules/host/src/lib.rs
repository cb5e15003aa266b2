//! How saltmarsh looks at a host and acts on it.
//!
//! An [`Observer`] can only look. Every change is an [`Action`], which an [`Actor`] performs in a
//! real run and [`Host::forecast`] carries forward in a dry run.

pub mod accounts;
mod action;
mod actor;
pub mod archive;
mod assignment;
mod attempt;
mod cache;
mod compat;
mod contended;
mod doubts;
mod effects;
pub mod extension;
pub mod files;
pub mod functions;
pub mod grains;
#[doc(hidden)]
pub mod history;
mod host;
pub mod keys;
mod name_service;
pub mod network;
pub mod packages;
pub mod process;
pub mod services;
mod unsupervised;

pub use action::{Action, Resource};
pub use actor::Actor;
pub use assignment::Assignment;
pub use attempt::{Attempt, Supervisor};
pub use doubts::is_for_packages;
pub use effects::is_shared;
pub use host::{Host, Observer};

/// The same as in [`network`].
#[doc(hidden)]
pub mod net {
    pub use crate::network::{connect, resolve_locally};
}

pub type Result<T> = std::result::Result<T, saltmarsh_model::Failure>;
