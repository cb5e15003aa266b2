//! A saved plan: a dry run, with what is needed to tell later whether anything has moved.
//!
//! To apply one, the dry run is made again under the hosts' locks and compared with it. So a plan
//! holds hashes, and never the files or commands themselves.

mod approved;
mod file;
mod saved;
mod seal;
mod settings;
mod shown;
mod snapshot;

pub use approved::{Approved, NotApplied};
pub use saved::Plan;
pub use seal::{Key, Seal};
pub use snapshot::{Movement, Snapshot};
