//! Plain data shared by every part of saltmarsh. Nothing here does I/O.

pub mod action_log;
pub mod address;
pub mod arguments;
mod blob;
mod chunk;
mod compat;
pub mod cut;
mod diagnostic;
mod diff;
pub mod duration;
pub mod execution;
mod failure;
#[doc(hidden)]
pub mod history;
pub mod identity;
#[doc(hidden)]
pub mod kept_keys;
pub mod lossless;
pub mod options;
mod outcome;
pub mod pattern;
pub mod program;
pub mod promise;
pub mod shortage;
pub mod url;
mod value;
pub mod wildcard;
pub mod wire;

pub use blob::{Blob, Digest};
pub use chunk::{Chunk, Need, Reference, RemoteRequisite, Requisite, RequisiteKind};
pub use diagnostic::{Diagnostic, Excerpt, Label, Location, Severity, near_name};
pub use diff::{Diff, Perform, Report};
pub use failure::{Failure, FailureKind};
pub use outcome::{Outcome, Standing, Status};
#[doc(hidden)]
pub use value::MapPool;
pub use value::{Map, Value};
