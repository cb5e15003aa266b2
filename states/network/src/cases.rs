//! Tests each `diff` directly, from the YAML files in `cases/`. A file is named after its function,
//! and maps the name of each case to its `arguments`, what was `observed`, and what is expected.

use std::collections::BTreeMap;
use std::path::Path;

use saltmarsh_model::Map;
use saltmarsh_network_modules::etcd::{EtcdAction, KeyVersion, StoredKey};
use saltmarsh_network_modules::{RemoteAction, ServerError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use crate::{RemoteState, etcd, function};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case<Observed> {
    arguments: Map,
    observed: Observed,
    expected: Expected,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expected {
    changes: Map,
    /// As [`describe`] words them.
    actions: Vec<String>,
    destructive: bool,
    undecided: bool,
    fails: Option<String>,
    waits: Option<String>,
}

fn check<S: RemoteState<Observed: DeserializeOwned>>(text: &str) {
    let cases: BTreeMap<String, Case<S::Observed>> = serde_yaml::from_str(text).expect(S::NAME);
    assert!(!cases.is_empty());
    for (name, case) in cases {
        let found = match function::parse::<S>(&case.arguments).unwrap().diff(&case.observed) {
            Ok(diff) => Expected {
                actions: diff.actions.iter().map(describe).collect(),
                changes: diff.changes,
                destructive: diff.destructive,
                undecided: diff.undecided,
                ..Expected::default()
            },
            Err(ServerError::NotYet(reason)) => {
                Expected { waits: Some(reason), ..Expected::default() }
            }
            Err(ServerError::Fatal(failure)) => {
                Expected { fails: Some(failure.message), ..Expected::default() }
            }
        };
        assert_eq!(found, case.expected, "{}: {name}", S::NAME);
    }
}

#[test]
fn each_diff_is_as_its_cases_say() {
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").read_dir().unwrap() {
        let path = file.unwrap().path();
        let check = match path.file_stem().unwrap().to_str().unwrap() {
            "etcd.absent" => check::<etcd::absent::Absent>,
            "etcd.healthy" => check::<etcd::healthy::Healthy>,
            "etcd.key_absent" => check::<etcd::key_absent::KeyAbsent>,
            "etcd.key_present" => check::<etcd::key_present::KeyPresent>,
            "etcd.prepared" => check::<etcd::prepared::Prepared>,
            "etcd.registered" => check::<etcd::registered::Registered>,
            "kubernetes.compatible" => check::<crate::kubernetes::compatible::Compatible>,
            other => panic!("what {other} observes cannot be read from data"),
        };
        check(&std::fs::read_to_string(path).unwrap());
    }
}

fn describe(action: &RemoteAction) -> String {
    let version =
        |key: &KeyVersion| format!("{}@{}", String::from_utf8_lossy(&key.key), key.revision);
    match action {
        RemoteAction::IfNeeded(action) => format!("if needed, {}", describe(action)),
        RemoteAction::Etcd(EtcdAction::PutKeys { keys, .. }) => {
            let puts = keys.iter().map(|put| {
                let old = put.old.as_ref().map_or("nothing".into(), version);
                format!("put {}={} over {old}", put.key, put.value)
            });
            puts.collect::<Vec<_>>().join(" and ")
        }
        RemoteAction::Etcd(EtcdAction::DeleteKeys { keys, .. }) => {
            format!("delete {}", keys.iter().map(version).collect::<Vec<_>>().join(" "))
        }
        RemoteAction::Etcd(EtcdAction::MoveLeader { from, to }) => {
            format!("move leadership from {from} to {to}")
        }
        RemoteAction::Host(state) => {
            let arguments = state.arguments.iter().map(|(name, value)| format!(" {name}={value}"));
            format!("{}{}", state.function, arguments.collect::<String>())
        }
        RemoteAction::Write(file) => {
            format!(
                "write {} for {}",
                file.path.display(),
                file.origin.as_deref().unwrap_or("known contents")
            )
        }
        other => other.effects().iter().map(|it| format!("{} {}", it.verb, it.subject)).collect(),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Key {
    key: String,
    value: String,
    revision: i64,
}

impl From<Key> for StoredKey {
    fn from(Key { key, value, revision }: Key) -> Self {
        Self { key: key.into(), value: value.into(), revision }
    }
}

pub fn stored_key<'de, D: Deserializer<'de>>(input: D) -> Result<Option<StoredKey>, D::Error> {
    Ok(Some(Key::deserialize(input)?.into()))
}

pub fn key_versions<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<KeyVersion>, D::Error> {
    let keys = Vec::<Key>::deserialize(input)?;
    Ok(keys.into_iter().map(|key| StoredKey::from(key).version()).collect())
}
