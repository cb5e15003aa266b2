//! Changes to an etcd cluster.

use etcd_client::{Compare, CompareOp, MemberAddOptions, Txn, TxnOp};
use saltmarsh_model::action_log::Completion;
use saltmarsh_model::promise::Effect;

use super::session::CALL;
use super::{EtcdSession, KeyVersion, Member};
use crate::{ReadWrite, Reply, ServerError, ServerResult};

/// etcd's default limits for one transaction are 128 operations and 1.5 MiB.
const MAX_KEYS_PER_TRANSACTION: usize = 100;
const MAX_KEY_BYTES_PER_TRANSACTION: usize = 512 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EtcdAction {
    /// One transaction, which does nothing if any of the keys has changed since it was seen.
    PutKeys {
        cluster: u64,
        keys: Vec<KeyPut>,
    },
    /// The same.
    DeleteKeys {
        cluster: u64,
        keys: Vec<KeyVersion>,
    },
    /// A plan does not know the ID of a cluster that is yet to be founded.
    AddLearner {
        cluster: Option<u64>,
        peer_url: String,
    },
    /// Nor that of a learner that is yet to be added.
    Promote {
        id: Option<u64>,
        peer_url: String,
    },
    RemoveLearner {
        id: Option<u64>,
        peer_url: String,
    },
    RemoveMember {
        id: u64,
        peer_urls: Vec<String>,
    },
    /// Only the leader takes this. Any other voter will do as the next one.
    MoveLeader {
        from: u64,
        to: u64,
    },
    Maintain(super::Maintenance),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyPut {
    pub key: String,
    pub value: String,
    pub old: Option<KeyVersion>,
}

impl EtcdAction {
    /// As few transactions as delete these keys.
    pub fn delete_keys(cluster: u64, mut keys: &[KeyVersion]) -> Vec<Self> {
        let mut actions = Vec::new();
        while !keys.is_empty() {
            let mut bytes = 0;
            let fitting = keys.iter().take(MAX_KEYS_PER_TRANSACTION).take_while(|it| {
                bytes += it.key.len();
                bytes <= MAX_KEY_BYTES_PER_TRANSACTION
            });
            let (batch, rest) = keys.split_at(fitting.count().max(1));
            actions.push(Self::DeleteKeys { cluster, keys: batch.to_vec() });
            keys = rest;
        }
        actions
    }

    pub(crate) fn effects(&self) -> Vec<Effect> {
        // Revisions are left out: a key that was put again with the same value is as planned.
        let on_key = |verb, cluster: &u64, key: &[u8], new: &[u8], old: Option<&KeyVersion>| {
            let subject = format!("etcd key {}", String::from_utf8_lossy(key));
            let lengths = format!("{cluster:x} {} ", key.len());
            let effect = Effect::new(subject, verb, [lengths.as_bytes(), key, new].concat());
            effect.replacing(old.map_or(&[][..], |old| &old.value.0))
        };
        let on_learner = |verb, peer_url: &String, id: &Option<u64>| {
            let effect = Effect::new(format!("etcd learner {peer_url}"), verb, peer_url);
            vec![match id {
                Some(id) => effect.replacing(id.to_be_bytes()),
                None => effect,
            }]
        };
        match self {
            Self::PutKeys { cluster, keys } => (keys.iter())
                .map(|it| {
                    on_key("put", cluster, it.key.as_bytes(), it.value.as_bytes(), it.old.as_ref())
                })
                .collect(),
            Self::DeleteKeys { cluster, keys } => {
                keys.iter().map(|it| on_key("delete", cluster, &it.key, &[], Some(it))).collect()
            }
            Self::AddLearner { cluster, peer_url } => on_learner("add", peer_url, cluster),
            Self::Promote { id, peer_url } => on_learner("promote", peer_url, id),
            Self::RemoveLearner { id, peer_url } => on_learner("remove", peer_url, id),
            Self::RemoveMember { id, peer_urls } => {
                let effect = Effect::new(format!("etcd member {id:x}"), "remove", id.to_be_bytes());
                vec![effect.replacing(peer_urls.join(","))]
            }
            Self::Maintain(step) => vec![step.effect()],
            Self::MoveLeader { from, .. } => {
                let subject = format!("etcd member {from:x}");
                vec![Effect::new(subject, "move leadership from", from.to_be_bytes())]
            }
        }
    }

    pub(crate) async fn perform(
        &self,
        session: &EtcdSession<ReadWrite>,
    ) -> (ServerResult<Reply>, Completion) {
        let is_made = match self {
            Self::PutKeys { keys, .. } => session.put_unchanged(keys).await,
            Self::DeleteKeys { keys, .. } => session.delete_unchanged(keys).await,
            Self::AddLearner { peer_url, .. } => session.add_learner(peer_url).await.map(|_| true),
            Self::Promote { id: Some(id), .. } => session.promote(*id).await.map(|()| true),
            Self::RemoveLearner { id: Some(id), .. } => {
                session.remove_learner(*id).await.map(|()| true)
            }
            Self::RemoveMember { id, .. } => session.remove(*id).await.map(|()| true),
            Self::Promote { id: None, .. } | Self::RemoveLearner { id: None, .. } => {
                Err(ServerError::fatal("the learner's ID is not known"))
            }
            Self::Maintain(step) => step.perform(session).await.map(|()| true),
            Self::MoveLeader { to, .. } => session.move_leader(*to).await.map(|()| true),
        };
        match is_made {
            Ok(true) => (Ok(Reply::Done), Completion::Done),
            Ok(false) => (self.after_lost_race(session).await, Completion::NoChange),
            Err(refusal @ ServerError::Fatal(_)) => (Err(refusal), Completion::NoChange),
            // A request that timed out may still have taken effect.
            Err(error) => (Err(error), Completion::Uncertain),
        }
    }

    /// The hosts of a run often put the same values at the same time.
    async fn after_lost_race(&self, session: &EtcdSession<ReadWrite>) -> ServerResult<Reply> {
        let Self::PutKeys { keys, .. } = self else { return Ok(Reply::Conflict) };
        for KeyPut { key, value, .. } in keys {
            if session.get(key, false).await?.pop().is_none_or(|(_, now)| now != value.as_bytes()) {
                return Ok(Reply::Conflict);
            }
        }
        Ok(Reply::Done)
    }
}

impl EtcdSession<ReadWrite> {
    /// Gives the members as they then are.
    pub async fn add_learner(&self, peer_url: &str) -> ServerResult<Vec<Member>> {
        let options = Some(MemberAddOptions::new().with_is_learner());
        let added = self.timed(CALL, self.client.clone().member_add([peer_url], options)).await?;
        Ok(added.member_list().iter().map(Member::from).collect())
    }

    pub async fn promote(&self, member: u64) -> ServerResult<()> {
        self.timed(CALL, self.client.clone().member_promote(member)).await.map(drop)
    }

    pub async fn remove(&self, member: u64) -> ServerResult<()> {
        self.timed(CALL, self.client.clone().member_remove(member)).await.map(drop)
    }

    /// A learner's NOSPACE alarm would outlive it, and go on stopping all writes.
    async fn remove_learner(&self, learner: u64) -> ServerResult<()> {
        self.remove(learner).await?;
        let (mut client, mut whose) = (self.client.clone(), etcd_client::AlarmOptions::new());
        whose.with_member(learner);
        let (clear, alarm) =
            (etcd_client::AlarmAction::Deactivate, etcd_client::AlarmType::Nospace);
        // The learner is gone either way, and the next run reports an alarm that stays.
        let _ = self.timed(CALL, client.alarm(clear, alarm, Some(whose))).await;
        Ok(())
    }

    /// Only the leader takes this.
    pub async fn move_leader(&self, to: u64) -> ServerResult<()> {
        self.timed(CALL, self.client.clone().move_leader(to)).await.map(drop)
    }

    pub(crate) async fn put_unchanged(&self, keys: &[KeyPut]) -> ServerResult<bool> {
        let put = |KeyPut { key, value, old }: &KeyPut| {
            // The revision of a key that does not exist is 0.
            let revision = old.as_ref().map_or(0, |old| old.revision);
            (is_at(key.as_bytes(), revision), TxnOp::put(key.as_str(), value.as_str(), None))
        };
        self.transact(keys.iter().map(put).unzip()).await
    }

    async fn delete_unchanged(&self, keys: &[KeyVersion]) -> ServerResult<bool> {
        let delete =
            |old: &KeyVersion| (is_at(&old.key, old.revision), TxnOp::delete(&old.key[..], None));
        self.transact(keys.iter().map(delete).unzip()).await
    }

    /// Says whether the guards held.
    async fn transact(&self, (guards, changes): (Vec<Compare>, Vec<TxnOp>)) -> ServerResult<bool> {
        let transaction = Txn::new().when(guards).and_then(changes);
        Ok(self.timed(CALL, self.client.clone().txn(transaction)).await?.succeeded())
    }
}

fn is_at(key: &[u8], revision: i64) -> Compare {
    Compare::mod_revision(key, CompareOp::Equal, revision)
}
