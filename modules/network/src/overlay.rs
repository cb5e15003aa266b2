//! What the states of a dry run would do to servers, for its later states to see.
//!
//! A host's own states come in a fixed order, so their changes count as made. Those of another
//! host may come before or after, so they only make an outcome undecided.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use crate::actor::locked;
use crate::etcd::EtcdAction;
use crate::kubernetes::{Cordon, Intent, KubernetesAction};
use crate::{FileWrite, RemoteAction, RemoteObserver, host};

/// One host's view of it.
#[derive(Clone, Default)]
pub struct ServerOverlay {
    host: usize,
    planned: Arc<Mutex<Planned>>,
}

type ByHost<T> = BTreeMap<usize, T>;
/// `None` for a key that would be deleted.
type KeyValue = Option<Vec<u8>>;

#[derive(Default)]
struct Planned {
    /// By the ID of their etcd cluster.
    keys: HashMap<u64, BTreeMap<Vec<u8>, ByHost<KeyValue>>>,
    /// By API server and node.
    cordons: HashMap<(String, String), ByHost<Cordon>>,
    /// By API server, of all hosts.
    objects: HashMap<String, Vec<Intent>>,
    generated: HashSet<(usize, PathBuf)>,
    main_addresses: HashMap<String, Arc<OnceCell<Option<IpAddr>>>>,
}

impl ServerOverlay {
    /// The view of the host with this place in the inventory.
    #[must_use]
    pub fn of_host(&self, host: usize) -> Self {
        Self { host, planned: Arc::clone(&self.planned) }
    }

    pub(crate) fn record(&self, action: &RemoteAction) {
        let mut planned = locked(&self.planned);
        let mut set_key = |cluster: &u64, key: Vec<u8>, value| {
            let keys = planned.keys.entry(*cluster).or_default();
            keys.entry(key).or_default().insert(self.host, value);
        };
        match action {
            RemoteAction::Etcd(EtcdAction::PutKeys { cluster, keys }) => {
                for put in keys {
                    set_key(cluster, put.key.clone().into(), Some(put.value.clone().into()));
                }
            }
            RemoteAction::Etcd(EtcdAction::DeleteKeys { cluster, keys }) => {
                keys.iter().for_each(|old| set_key(cluster, old.key.clone(), None));
            }
            RemoteAction::Kubernetes(KubernetesAction::SetCordoned { server, node, cordon }) => {
                let by_host = planned.cordons.entry((server.clone(), node.clone())).or_default();
                // A node that is cordoned already keeps its reason.
                if by_host.get(&self.host).is_none_or(|earlier| cordon.would_change(earlier)) {
                    by_host.insert(self.host, cordon.clone());
                }
            }
            RemoteAction::Kubernetes(action) => {
                if let Some((server, intent)) = action.intent() {
                    planned.objects.entry(server.to_owned()).or_default().push(intent);
                }
            }
            RemoteAction::Write(FileWrite { path, origin: Some(_), .. }) => {
                planned.generated.insert((self.host, path.clone()));
            }
            _ => {}
        }
    }

    /// What `pick` makes of the plans for `key` alone, or for all keys that start with it.
    fn pick_keys<T>(
        &self,
        (cluster, key, is_prefix): (u64, &str, bool),
        pick: impl Fn(&[u8], &ByHost<KeyValue>) -> Option<T>,
    ) -> Vec<T> {
        let (planned, key) = (locked(&self.planned), key.as_bytes());
        let from_key =
            planned.keys.get(&cluster).into_iter().flat_map(|it| it.range(key.to_vec()..));
        from_key
            .take_while(|(found, _)| if is_prefix { found.starts_with(key) } else { *found == key })
            .filter_map(|(key, by_host)| pick(key, by_host))
            .collect()
    }

    /// As this host's earlier states would leave them.
    pub(crate) fn keys(
        &self,
        cluster: u64,
        key: &str,
        is_prefix: bool,
    ) -> Vec<(Vec<u8>, KeyValue)> {
        self.pick_keys((cluster, key, is_prefix), |key, by_host| {
            Some((key.to_vec(), by_host.get(&self.host)?.clone()))
        })
    }

    /// Whether another host would leave one of these keys other than `wanted`.
    pub fn is_key_contested(
        &self,
        cluster: u64,
        key: &str,
        is_prefix: bool,
        wanted: Option<&[u8]>,
    ) -> bool {
        let contested = self.pick_keys((cluster, key, is_prefix), |_, by_host| {
            by_host
                .iter()
                .any(|(host, value)| *host != self.host && value.as_deref() != wanted)
                .then_some(())
        });
        !contested.is_empty()
    }

    /// As this host's earlier states would leave it, if any of them would change it.
    pub fn cordon(&self, server: &str, node: &str) -> Option<Cordon> {
        self.cordons(server, node).remove(&self.host)
    }

    /// What the states of any host would do to this cluster's objects.
    pub fn intents(&self, server: &str) -> Vec<Intent> {
        locked(&self.planned).objects.get(server).cloned().unwrap_or_default()
    }

    /// Whether another host would leave it other than `wanted`.
    pub fn is_cordon_contested(&self, server: &str, node: &str, wanted: bool) -> bool {
        self.cordons(server, node)
            .iter()
            .any(|(host, it)| *host != self.host && it.is_set != wanted)
    }

    fn cordons(&self, server: &str, node: &str) -> ByHost<Cordon> {
        let planned = locked(&self.planned);
        planned.cordons.get(&(server.to_owned(), node.to_owned())).cloned().unwrap_or_default()
    }

    /// Whether this host would get contents at `path` that a dry run cannot show.
    pub fn will_generate(&self, path: &Path) -> bool {
        locked(&self.planned).generated.contains(&(self.host, path.to_owned()))
    }

    /// Each host is asked once in a dry run, however many others want to know.
    pub async fn main_address(&self, asker: &dyn RemoteObserver, id: &str) -> Option<IpAddr> {
        let known = Arc::clone(locked(&self.planned).main_addresses.entry(id.into()).or_default());
        let ask =
            async { host::address(&*asker.peer(id).await.ok()?, &Default::default()).await.ok() };
        *known.get_or_init(|| ask).await
    }
}
