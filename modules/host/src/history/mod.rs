//! A host's memory of its recent runs, and the way back from each.
//!
//! Before an action, a [`Recording`] notes how each *subject* that it will change stands. To take
//! a step back is to give its subjects those *snapshots* again, by ordinary actions, so that an
//! undo is planned, checked and remembered like any run.

mod accounts;
mod acl;
mod alone;
mod alternatives;
mod attributes;
mod cron;
mod files;
mod firewall;
mod iptables;
mod kernel;
mod keys;
mod kinds;
mod lists;
mod log;
mod mail;
mod mounts;
mod packages;
mod recorder;
mod recording;
mod restore;
mod run;
mod saved_rules;
mod services;
mod store;
#[cfg(test)]
mod tests;
mod writer;

pub use alone::undo_alone;
pub(crate) use files::restore_attributes;
pub use files::too_large;
pub use firewall::Firewall;
pub use kinds::Changed;
pub use recorder::Recorder;
pub use recording::Recording;
pub(crate) use restore::is_undoing;
pub use restore::{Restoration, Undo};
pub(crate) use store::Opened;
pub use store::Store;
