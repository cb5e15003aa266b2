//! Reads what a `stateful` command says that it did.

use serde_json::Value as Json;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Statement {
    pub changed: bool,
    pub comment: Option<String>,
    pub details: Vec<(String, String)>,
    /// The output before the statement.
    pub output: String,
}

/// The output is a JSON object, or ends with a line of `key=value` words, or is empty.
pub(super) fn parse(stdout: &str) -> Result<Statement, String> {
    let mut statement = Statement::default();
    let pairs: Vec<(String, String)> = match serde_json::from_str(stdout) {
        Ok(Json::Object(object)) => {
            let text = |value: Json| value.as_str().map_or_else(|| value.to_string(), Into::into);
            object.into_iter().map(|(key, value)| (key, text(value))).collect()
        }
        Ok(_) => return Err("the JSON of a stateful command must be an object".into()),
        Err(_) => {
            let (output, last) = stdout.rsplit_once('\n').unwrap_or(("", stdout));
            output.clone_into(&mut statement.output);
            let pair = |word: String| word.split_once('=').map(|(k, v)| (k.into(), v.into()));
            shlex::split(last).and_then(|words| words.into_iter().map(pair).collect()).ok_or(
                "a stateful command must print JSON, or end with a line such as `changed=yes`",
            )?
        }
    };
    for (key, value) in pairs {
        match (key.as_str(), value.to_lowercase().as_str()) {
            ("changed", "true" | "yes" | "1") => statement.changed = true,
            ("changed", "false" | "no" | "0") => statement.changed = false,
            ("changed", _) => return Err(format!("`changed` must be yes or no, not `{value}`")),
            ("comment", _) => statement.comment = Some(value),
            _ => statement.details.push((key, value)),
        }
    }
    Ok(statement)
}
