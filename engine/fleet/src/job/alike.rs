//! Keeps one copy of the prepared states that are the same on several hosts.
//!
//! Each host is rendered and checked for itself. Only results that cannot be told apart are shared.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, Weak};

use saltmarsh_model::program::Task;
use saltmarsh_model::{Chunk, Digest, MapPool};

use super::work::Work;
use crate::locked;

/// Other hosts may hold the same. A write gives this host a copy of its own first.
#[derive(Default)]
pub struct Shared<T>(Arc<T>);

impl<T> From<T> for Shared<T> {
    fn from(own: T) -> Self {
        Self(Arc::new(own))
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

#[derive(Default)]
pub struct Alike {
    arguments: MapPool,
    works: Mutex<HashMap<Digest, Weak<Work>>>,
    chunks: Mutex<HashMap<u64, Weak<Vec<Chunk>>>>,
}

impl Alike {
    pub fn work(&self, mut work: Work) -> Shared<Work> {
        self.arguments.share(&mut work.task.arguments);
        let Some(fingerprint) = fingerprint(&work) else { return work.into() };
        let mut works = locked(&self.works);
        let slot = works.entry(fingerprint).or_default();
        let shared = slot.upgrade().unwrap_or_else(|| Arc::new(work));
        *slot = Arc::downgrade(&shared);
        Shared(shared)
    }

    /// For chunks whose arguments have moved to their works.
    pub fn chunks(&self, chunks: Vec<Chunk>) -> Shared<Vec<Chunk>> {
        let mut hasher = DefaultHasher::new();
        for chunk in &chunks {
            (&chunk.id, &chunk.name, chunk.location.line, chunk.requisites.len()).hash(&mut hasher);
        }
        let mut lists = locked(&self.chunks);
        let slot = lists.entry(hasher.finish()).or_default();
        let shared = slot.upgrade().filter(|it| **it == chunks).unwrap_or_else(|| Arc::new(chunks));
        *slot = Arc::downgrade(&shared);
        Shared(shared)
    }
}

/// A hash of all of it, or `None` for the rare kinds that are not worth sharing. Every field is
/// named, so that a new one cannot be forgotten here.
fn fingerprint(work: &Work) -> Option<Digest> {
    let Work {
        task: Task { function: name, arguments, supply, timeout, retry, guards },
        function,
        plugin: None,
        placement,
        aggregates,
        run_once,
        repeat_failed,
        reads_hosts,
        parallel,
        failhard,
        shares_id,
        is_sensitive,
        has_slots,
        event,
        reloads_pillar,
        reload,
        undoing,
        expected,
        warnings,
    } = work
    else {
        return None;
    };
    let task = (name, arguments.address(), supply, timeout, retry, guards);
    let flags = (aggregates, run_once, repeat_failed, reads_hosts, parallel, failhard, shares_id);
    let more = (is_sensitive, has_slots, reloads_pillar, reload, event, expected, undoing);
    let all = (task, flags, more, function.map(|it| it.name()), placement);
    postcard::to_stdvec(&all).ok().filter(|_| warnings.is_empty()).map(Digest::of)
}
