//! etcd, as a host sees it. Every call has a deadline, connecting and TLS included.

mod action;
mod backup;
mod connector;
mod database;
mod health;
mod keys;
mod lock;
mod maintenance;
mod record;
mod restores;
mod session;
mod survey;

#[allow(deprecated)]
pub use crate::compat::{Access, Health, Session};
pub use action::{EtcdAction, KeyPut};
pub use backup::{Backup, KeptFile, Manifest};
pub use connector::{Connector, Credentials};
pub use database::Database;
pub use health::{ClusterHealth, Member};
pub use keys::{KeyVersion, StoredKey};
pub use lock::ClusterLock;
pub use maintenance::{Maintenance, Space};
pub use record::Record;
pub use restores::{Restore, Restores};
pub(crate) use session::CALL;
pub use session::{Endpoint, EtcdSession, Status};
pub use survey::{Layout, Owner, Site, Survey};

pub const CLIENT_PORT: u16 = 2379;
pub const PEER_PORT: u16 = 2380;
