//! The old values of etcd keys. The controller changes the keys, and their host remembers them.

use serde::{Deserialize, Serialize};

use crate::Digest;

/// What one step is about to change. Hosts store it as JSON: a field may be added with a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KeptKeys {
    pub cluster: u64,
    /// How the host reaches it, as the arguments of the same names say.
    pub endpoints: Vec<String>,
    pub ca: Option<String>,
    pub cert: Option<String>,
    pub key: Option<String>,
    /// The key, or with `is_prefix` what all of them start with.
    pub name: String,
    pub is_prefix: bool,
    pub keys: Vec<KeptKey>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeptKey {
    pub key: String,
    pub was: Option<String>,
    /// The [`mark`] of what it is to hold.
    pub goal: String,
}

/// One step's keys, for an undo.
#[derive(Debug, Serialize, Deserialize)]
pub struct KeysBack {
    pub kept: KeptKeys,
    /// For each key, the marks of the values from before this step and earlier ones that go back.
    pub settled: Vec<Vec<String>>,
    /// For each key, the marks of the values that the run left at any time.
    pub ours: Vec<Vec<String>>,
}

/// A step of a remembered run. `first` is the earliest step that the undo takes back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeysOf {
    pub run: String,
    pub step: usize,
    pub first: usize,
}

/// Tells values apart without showing them.
pub fn mark(value: Option<impl AsRef<[u8]>>) -> String {
    value.map_or_else(String::new, |value| Digest::of(value).to_string())
}
