//! The room that a member's database takes, and the steps that win some back.

use std::time::Duration;

use etcd_client::{AlarmAction, AlarmOptions, AlarmType, CompactionOptions};
use saltmarsh_model::Effect;

use super::{CALL, EtcdSession};
use crate::{ReadWrite, ServerResult};

/// These steps take as long as the database is large, so the state's own deadline limits them.
const LONG_CALL: Duration = Duration::from_secs(24 * 3600);

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub size: u64,
    pub in_use: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maintenance {
    /// Discards the keys' history before this revision, and waits for the member that is asked.
    Compact { cluster: u64, revision: i64 },
    /// Only that member takes this.
    Defragment { member: u64 },
    ClearNoSpace { member: u64 },
}

impl Maintenance {
    pub(super) fn effect(self) -> Effect {
        let (subject, verb) = match self {
            Self::Compact { cluster, .. } => (format!("etcd cluster {cluster:x}"), "compact"),
            Self::Defragment { member } => (format!("etcd member {member:x}"), "defragment"),
            Self::ClearNoSpace { member } => (format!("etcd alarm of {member:x}"), "clear"),
        };
        Effect::new(subject, verb, "")
    }

    pub(super) async fn perform(self, session: &EtcdSession<ReadWrite>) -> ServerResult<()> {
        let mut client = session.client.clone();
        match self {
            Self::Compact { revision, .. } => {
                let options = Some(CompactionOptions::new().with_physical());
                match session.timed(LONG_CALL, client.compact(revision, options)).await {
                    // It has waited for the earlier compaction all the same.
                    Err(error) if error.to_string().contains("has been compacted") => Ok(()),
                    result => result.map(drop),
                }
            }
            Self::Defragment { .. } => session.timed(LONG_CALL, client.defragment()).await.map(drop),
            Self::ClearNoSpace { member } => {
                let mut options = AlarmOptions::new();
                options.with_member(member);
                let clear = client.alarm(AlarmAction::Deactivate, AlarmType::Nospace, Some(options));
                session.timed(CALL, clear).await.map(drop)
            }
        }
    }
}

impl EtcdSession {
    pub async fn space(&self) -> ServerResult<Space> {
        let status = self.timed(CALL, self.client.clone().status()).await?;
        let bytes = |count: i64| u64::try_from(count).unwrap_or_default();
        Ok(Space { size: bytes(status.db_size()), in_use: bytes(status.raft_used_db_size()) })
    }
}
