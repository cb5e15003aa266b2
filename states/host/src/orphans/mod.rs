//! What a highstate made, and no longer declares.
//!
//! The controller reads [`claims`] from all the states of a highstate, whether or not they will
//! run. The host keeps a [`Ledger`] of the *things* that highstates made. An entry that no claim
//! covers is an orphan, and gets a step of its own at the end of the program.

mod claims;
mod declared;
mod ledger;
mod noting;
mod step;
mod store;
mod thing;

pub use claims::claims;
pub use ledger::Ledger;
pub use store::exists;
