//! The etcd keys that a step has changed. Only the controller can look at them, so they are no
//! subjects.

use std::collections::HashMap;

use saltmarsh_model::kept_keys::{KeptKeys, KeysBack, KeysOf, mark};

use super::kinds::damaged;
use super::run::Run;
use super::{Store, Undo};
use crate::{Attempt, Host, Result};

/// What an action log says of a key.
pub const SUBJECT: &str = " etcd key ";
/// The most bytes for one step, as they go back to the controller in one message.
pub const LIMIT: u64 = 32 << 20;

impl Store {
    pub fn keys(&self, wanted: &KeysOf, attempt: &Attempt) -> Result<KeysBack> {
        let own = Host::default();
        let host = &own.observer(attempt);
        Undo::open(self, &wanted.run, host)?.keys(wanted.step, wanted.first, host)
    }
}

/// A step that loses a race looks again, and then its later values count.
pub fn merge(earlier: Option<KeptKeys>, mut later: KeptKeys) -> KeptKeys {
    let all = earlier.into_iter().flat_map(|it| it.keys).chain(later.keys);
    let by_key = indexmap::IndexMap::<_, _>::from_iter(all.map(|it| (it.key.clone(), it)));
    later.keys = by_key.into_values().collect();
    later
}

pub fn way_back(run: &Run, step: usize, first: usize) -> Result<KeysBack> {
    let kept = run.steps.get(step).and_then(|it| it.keys.clone()).ok_or_else(damaged)?;
    let places = HashMap::<_, _>::from_iter(kept.keys.iter().map(|it| &it.key).zip(0usize..));
    let mut settled = vec![Vec::new(); kept.keys.len()];
    let mut ours = settled.clone();
    for (other, keys) in run.steps.iter().enumerate().skip(first) {
        let keys = keys.keys.iter().filter(|it| it.cluster == kept.cluster).flat_map(|it| &it.keys);
        for (place, key) in keys.filter_map(|it| Some((*places.get(&it.key)?, it))) {
            settled[place].extend((other <= step).then(|| mark(key.was.as_ref())));
            ours[place].extend([mark(key.was.as_ref()), key.goal.clone()]);
        }
    }
    Ok(KeysBack { kept, settled, ours })
}
