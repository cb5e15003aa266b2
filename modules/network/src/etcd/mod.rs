//! etcd, as a host sees it. Every call has a deadline, connecting and TLS included.

mod action;
mod connector;
mod health;
mod keys;
mod lock;
mod record;
mod session;
mod survey;

#[allow(deprecated)]
pub use crate::compat::{Access, Health, Session};
pub use action::{EtcdAction, KeyPut};
pub use connector::{Connector, Credentials};
pub use health::{ClusterHealth, Member};
pub use keys::{KeyVersion, StoredKey};
pub use lock::ClusterLock;
pub use record::Record;
pub(crate) use session::CALL;
pub use session::{Endpoint, EtcdSession, Status};
pub use survey::{Layout, Owner, Site, Survey};

pub const CLIENT_PORT: u16 = 2379;
pub const PEER_PORT: u16 = 2380;
