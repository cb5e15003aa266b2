//! What one host's states would do to servers, for its later states in a dry run to see.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use crate::RemoteAction;
use crate::actor::locked;
use crate::etcd::EtcdAction;
use crate::kubernetes::KubernetesAction;

/// `None` for a key that would be deleted.
pub(crate) type PlannedKeys = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

#[derive(Default)]
pub struct ServerOverlay {
    /// By the ID of their etcd cluster.
    keys: Mutex<HashMap<u64, PlannedKeys>>,
    /// By API server and node.
    cordons: Mutex<HashMap<(String, String), bool>>,
}

impl ServerOverlay {
    pub(crate) fn record(&self, action: &RemoteAction) {
        match action {
            RemoteAction::Etcd(EtcdAction::PutKeys { cluster, keys }) => {
                let put =
                    keys.iter().map(|it| (it.key.clone().into(), Some(it.value.clone().into())));
                locked(&self.keys).entry(*cluster).or_default().extend(put);
            }
            RemoteAction::Etcd(EtcdAction::DeleteKeys { cluster, keys }) => {
                let deleted = keys.iter().map(|it| (it.key.clone(), None));
                locked(&self.keys).entry(*cluster).or_default().extend(deleted);
            }
            RemoteAction::Kubernetes(KubernetesAction::SetCordoned { server, node, cordoned }) => {
                locked(&self.cordons).insert((server.clone(), node.clone()), *cordoned);
            }
            _ => {}
        }
    }

    /// Of `key` alone, or of all that start with it.
    pub(crate) fn keys(&self, cluster: u64, key: &[u8], is_prefix: bool) -> PlannedKeys {
        let all = locked(&self.keys);
        let from_key = all.get(&cluster).into_iter().flat_map(|keys| keys.range(key.to_vec()..));
        from_key
            .take_while(|(found, _)| if is_prefix { found.starts_with(key) } else { *found == key })
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    pub fn is_cordoned(&self, server: &str, node: &str) -> Option<bool> {
        locked(&self.cordons).get(&(server.to_owned(), node.to_owned())).copied()
    }
}
