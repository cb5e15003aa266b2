//! etcd, as a host sees it. Every call has a deadline, connecting and TLS included.

mod access;
mod health;
mod record;
mod session;
mod survey;

pub use access::{Access, Credentials};
pub use health::{Health, Member};
pub use record::Record;
pub use session::{Endpoint, Session, Status};
pub use survey::{Layout, Owner, Site, Survey};

pub const CLIENT_PORT: u16 = 2379;
pub const PEER_PORT: u16 = 2380;
