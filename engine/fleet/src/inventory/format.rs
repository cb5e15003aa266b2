//! Tells an inventory's format from its contents.

use saltmarsh_model::{Map, Value};

/// Judges by the first line that is not blank or a comment.
pub(super) fn is_ini(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim);
    let Some(line) = lines.find(|line| !line.is_empty() && !line.starts_with('#')) else {
        return false;
    };
    if line.starts_with(['[', ';']) {
        return true;
    }
    let before_variables = line.split(['=', '#']).next().unwrap_or_default().trim_end();
    let has_key = before_variables.ends_with(':')
        || before_variables.contains(": ")
        || before_variables.contains(":\t");
    !has_key && !line.starts_with(['{', '-', '%', '?', '"', '\''])
}

/// Whether the entries are Ansible's groups rather than a roster's hosts.
pub(super) fn is_ansible(entries: &Map) -> bool {
    let is_host = |entry: &Value| entry.as_map().is_some_and(|it| it.field("host").is_some());
    let is_group = |entry: &Value| match entry {
        Value::List(_) => true,
        // `hosts: address` is more likely a roster's mistyped `host`.
        Value::Map(keys) => ["hosts", "children", "vars", "hostvars"]
            .iter()
            .any(|key| keys.field(key).is_some_and(|value| value.as_str().is_none())),
        _ => false,
    };
    let is_plugin = entries.field("plugin").is_some_and(|name| name.as_str().is_some());
    is_plugin || (entries.values().any(is_group) && !entries.values().any(is_host))
}

pub(super) fn is_template(text: &str) -> bool {
    text.starts_with("#!") || ["{{", "{%", "{#"].iter().any(|opener| text.contains(opener))
}
