//! A host's memory of its recent runs, and the way back from each.
//!
//! Before an action, the [`Recorder`] notes how each *subject* that it will change stands. To take
//! a step back is to give its subjects those *snapshots* again, by ordinary actions, so that an
//! undo is planned, checked and remembered like any run.

mod alone;
mod files;
mod firewall;
mod kinds;
mod log;
mod recorder;
mod restore;
mod run;
mod services;
mod store;

pub use alone::undo_alone;
pub(crate) use files::restore_attributes;
pub use files::too_large;
pub use firewall::Firewall;
pub use recorder::{Recorder, Recording};
pub use restore::{Restoration, Undo};
pub(crate) use store::Opened;
pub use store::Store;
