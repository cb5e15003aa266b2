//! Reads keys with their revisions, so that a change can be made to exactly what was seen.

use std::collections::BTreeMap;

use etcd_client::GetOptions;
use saltmarsh_model::Digest;

use super::EtcdSession;
use super::session::{CALL, origin};
use crate::{ServerOverlay, ServerResult};

const KEYS_PER_PAGE: i64 = 500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredKey {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
    /// Of its last change.
    pub revision: i64,
}

/// A key as it was seen, without the bulk of its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyVersion {
    pub key: Vec<u8>,
    pub value: Digest,
    pub revision: i64,
}

impl StoredKey {
    pub fn version(&self) -> KeyVersion {
        KeyVersion {
            key: self.key.clone(),
            value: Digest::of(&self.value),
            revision: self.revision,
        }
    }
}

impl EtcdSession {
    /// The cluster's ID, and what `keep` makes of `key` alone or of all that start with it, in
    /// order. In a dry run they are as `overlay` would leave them.
    pub async fn scan<T>(
        &self,
        key: &str,
        is_prefix: bool,
        overlay: Option<&ServerOverlay>,
        keep: impl Fn(StoredKey) -> T,
    ) -> ServerResult<(u64, Vec<T>)> {
        let mut client = self.client.kv_client().max_decoding_message_size(usize::MAX);
        let (mut found, mut from, mut revision) = (BTreeMap::new(), key.as_bytes().to_vec(), 0);
        let cluster = loop {
            let options = GetOptions::new().with_limit(KEYS_PER_PAGE).with_revision(revision);
            let options = if is_prefix { options.with_range(end_of(key)) } else { options };
            let mut page = self.timed(CALL, client.get(from.clone(), Some(options))).await?;
            if revision == 0 {
                revision = page.header().map_or(0, |header| header.revision());
            }
            for pair in page.take_kvs() {
                let revision = pair.mod_revision();
                let (key, value) = pair.into_key_value();
                from = [&key[..], &[0]].concat();
                found.insert(key.clone(), keep(StoredKey { key, value, revision }));
            }
            if !page.more() {
                break origin(page.header()).0;
            }
        };
        let planned = overlay.map(|overlay| overlay.keys(cluster, key, is_prefix));
        for (key, value) in planned.into_iter().flatten() {
            match value {
                Some(value) => found.insert(key.clone(), keep(StoredKey { key, value, revision })),
                None => found.remove(&key),
            };
        }
        Ok((cluster, found.into_values().collect()))
    }
}

/// The first key after all that start with `prefix`. No byte of UTF-8 is 0xff.
fn end_of(prefix: &str) -> Vec<u8> {
    match prefix.as_bytes().split_last() {
        Some((last, rest)) => [rest, &[last + 1]].concat(),
        None => vec![0],
    }
}
