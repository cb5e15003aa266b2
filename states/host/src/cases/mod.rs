//! Tests each `diff` directly, from the YAML files in `cases/`. A file is named after its function,
//! and maps the name of each case to its `arguments`, what was `observed`, and what is expected.

mod facts;

use std::collections::BTreeMap;
use std::path::Path;

use facts::{Facts, FromFacts};
use saltmarsh_host_modules::Action;
use saltmarsh_host_modules::accounts::AccountAction;
use saltmarsh_host_modules::files::{Contents, FileAction};
use saltmarsh_host_modules::packages::PackageAction;
use saltmarsh_model::Map;
use serde::Deserialize;

use crate::{State, file, pkg, service, user};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    arguments: Map,
    observed: Facts,
    /// A watched state has changed.
    #[serde(default)]
    reacts: bool,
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
}

fn check<S: State<Observed: FromFacts>>(text: &str) {
    let cases: BTreeMap<String, Case> = serde_yaml::from_str(text).expect(S::NAME);
    assert!(!cases.is_empty());
    for (name, case) in cases {
        let state = S::parse(&case.arguments).unwrap();
        let subject = case.arguments.field("name").unwrap().to_string();
        let observed = FromFacts::from_facts(&subject, case.observed);
        let found = match if case.reacts { state.react(observed) } else { state.diff(observed) } {
            Ok(diff) => Expected {
                actions: diff.actions.iter().map(describe).collect(),
                changes: diff.changes,
                destructive: diff.destructive,
                undecided: diff.undecided,
                fails: None,
            },
            Err(failure) => Expected { fails: Some(failure.message), ..Expected::default() },
        };
        assert_eq!(found, case.expected, "{}: {name}", S::NAME);
    }
}

#[test]
fn each_diff_is_as_its_cases_say() {
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").read_dir().unwrap() {
        let path = file.unwrap().path();
        let check = match path.file_stem().unwrap().to_str().unwrap() {
            "file.absent" => check::<file::absent::Absent>,
            "file.keyvalue" => check::<file::keyvalue::KeyValue>,
            "file.managed" => check::<file::managed::Managed>,
            "file.replace" => check::<file::replace::Replace>,
            "pkg.installed" => check::<pkg::installed::Installed>,
            "pkg.removed" => check::<pkg::removed::Removed>,
            "service.dead" => check::<service::dead::Dead>,
            "service.running" => check::<service::running::Running>,
            "user.absent" => check::<user::absent::Absent>,
            "user.present" => check::<user::present::Present>,
            other => panic!("what {other} observes cannot be read from data"),
        };
        check(&std::fs::read_to_string(path).unwrap());
    }
}

fn describe(action: &Action) -> String {
    let mode =
        |mode: Option<u32>| mode.map(|mode| format!(" with mode {mode:o}")).unwrap_or_default();
    match action {
        Action::File(FileAction::Write {
            path, contents: Contents::Bytes(bytes), access, ..
        }) => {
            let text = bytes.escape_ascii();
            format!("write {text} to {}{}", path.display(), mode(access.mode))
        }
        Action::File(FileAction::MakeFolder { path, access }) => {
            format!("make {}{}", path.display(), mode(access.mode))
        }
        Action::File(FileAction::SetAccess { path, access }) => {
            format!("leave {}{}", path.display(), mode(access.mode))
        }
        Action::File(FileAction::Remove { path }) => format!("remove {}", path.display()),
        Action::Check(_) => "check".into(),
        Action::Package(PackageAction::Install { packages, .. }) => {
            format!("install {}", Vec::from_iter(packages.iter().map(|it| &*it.name)).join(" "))
        }
        Action::Package(PackageAction::Remove { names, purge: false }) => {
            format!("remove {}", names.join(" "))
        }
        Action::Package(PackageAction::Hold { names, held: true }) => {
            format!("hold {}", names.join(" "))
        }
        Action::Service(action) => format!("{} {}", action.operation.verb(), action.name),
        Action::Account(AccountAction::AddUser { name, settings, .. }) => {
            format!("add {name} with uid {:?} and shell {:?}", settings.uid, settings.shell)
        }
        Action::Account(AccountAction::ChangeUser { name, settings }) => {
            format!("give {name} uid {:?} and shell {:?}", settings.uid, settings.shell)
        }
        Action::Account(AccountAction::RemoveUser { name, purge, .. }) => {
            format!("{} {name}", if *purge { "purge" } else { "remove" })
        }
        other => format!("{other:?}"),
    }
}
