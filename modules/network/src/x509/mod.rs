//! Certificates: read, checked and made here, with keys that stay on their hosts.

mod certificate;
mod check;
mod key;
mod profile;

pub use certificate::{Certificate, Name, to_pem};
pub use check::{Expectation, presented_by};
pub use key::{HostKey, PublicKey};
pub use profile::{Constraints, Profile, Purpose, Usage};
