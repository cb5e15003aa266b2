//! What a plan or a run was made of, and by whom.

use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::stored::Origin;
use saltmarsh_model::Value;
use saltmarsh_model::program::Mode;
use saltmarsh_secrets::MASK;

use super::summary::count;
use super::{Style, Text};

/// They have rows of their own, or are no setting.
const APART: [&str; 4] = ["inventory", "local", "target", "sealed"];
const USUAL: [(&str, &str); 4] = [
    ("config", "saltmarsh.yaml"),
    ("states", "states"),
    ("states", "salt"),
    ("pillar_root", "pillar"),
];
/// The endings of keys whose values are secret even if nobody has encrypted them.
const SECRET_KEYS: [&str; 9] =
    ["password", "passwd", "passphrase", "pass", "secret", "token", "key", "credential", "pwd"];

pub fn title(report: &Report, origin: &Origin) -> String {
    let kind = if report.mode == Mode::DryRun { "Plan" } else { "Run" };
    format!("{kind} of {} on {}", origin.states.join(", "), count(report.targets().count(), "host"))
}

pub fn byline(origin: &Origin) -> String {
    let dirty = if origin.dirty { " with uncommitted changes" } else { "" };
    let commit = origin
        .commit
        .as_ref()
        .map(|commit| format!(", commit {commit:.12}{dirty}"))
        .unwrap_or_default();
    format!("{}, by {} at {}{commit}", origin.id, origin.who, origin.time)
}

/// The inventory, the target, and each setting that is not the usual one, as its flag.
pub fn settings(origin: &Origin) -> Vec<(String, String)> {
    let given = |name| origin.settings.field(name).map(Value::to_string);
    let mut rows = vec![
        ("inventory".into(), given("inventory").unwrap_or_else(|| "this machine (--local)".into())),
        ("target".into(), given("target").unwrap_or_else(|| "all hosts".into())),
    ];
    for (name, value) in &origin.settings {
        let name = name.to_string();
        let shown = match value {
            Value::Bool(true) => String::new(),
            Value::List(items) => Vec::from_iter(items.iter().map(Value::to_string)).join(", "),
            Value::Map(_) => serde_json::to_string(&masked(value)).unwrap_or(value.kind().into()),
            other => other.to_string(),
        };
        if !APART.contains(&name.as_str()) && !USUAL.contains(&(&name, &shown)) {
            rows.push((format!("--{}", name.replace('_', "-")), shown));
        }
    }
    rows
}

pub fn settings_text(origin: &Origin) -> Text {
    let rows = settings(origin);
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
    let mut text = Text::default();
    for (name, value) in &rows {
        let width = if value.is_empty() { 0 } else { width + 2 };
        text.plain("  ").put(Style::Faint, &format!("{name:width$}")).plain(value).end_line();
    }
    text
}

/// A stored plan or run also says who made it.
pub fn text(report: &Report, origin: &Origin, is_stored: bool) -> Text {
    let mut text = Text::default();
    text.put(Style::Strong, &title(report, origin)).end_line();
    if is_stored {
        text.put(Style::Faint, &byline(origin)).end_line();
    }
    text.append(&settings_text(origin)).end_line().already_redacted();
    text
}

/// A header is pasted into reviews, and a CI job passes its tokens in the clear.
fn masked(value: &Value) -> Value {
    match value {
        Value::Map(map) => {
            let entry = |(key, inner): (&Value, &Value)| {
                let is_secret = names_a_secret(&key.to_string()) && inner.as_bool().is_none();
                (key.clone(), if is_secret { MASK.into() } else { masked(inner) })
            };
            Value::Map(map.iter().map(entry).collect())
        }
        Value::List(items) => items.iter().map(masked).collect(),
        Value::String(text) if is_secret_text(text) => MASK.into(),
        other => other.clone(),
    }
}

fn names_a_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    let singular = key.strip_suffix('s').unwrap_or(&key);
    SECRET_KEYS.iter().any(|ending| key.ends_with(ending) || singular.ends_with(ending))
}

fn is_secret_text(text: &str) -> bool {
    let authority = text.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let login = authority.and_then(|it| it.rsplit_once('@'));
    text.starts_with("ENC[")
        || text.contains("PRIVATE KEY")
        || login.is_some_and(|(login, _)| login.contains(':'))
}
