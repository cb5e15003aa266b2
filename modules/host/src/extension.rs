//! The protocol of the programs in a tree's `_states` and `_modules`. See docs/extending.md.

use saltmarsh_model::{Failure, Map, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::files::{Contents, StagedCommand};
use crate::process::{Command, Output};
use crate::{Observer, Result};

const PROTOCOL: u32 = 1;
/// The kernel refuses to start a program with a much longer variable.
const MAX_VARIABLE: usize = 32 * 1024;
const QUOTED_OUTPUT: usize = 200;

/// One function of one program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Extension {
    /// Its path in the tree, such as `_states/setting.sh`.
    pub file: String,
    /// Such as `setting.present`.
    pub function: String,
}

/// What any reply may hold in place of its own fields.
#[derive(Deserialize)]
struct Refusal {
    error: String,
    #[serde(default)]
    missing: bool,
}

impl Extension {
    /// The request is JSON on stdin. Its plain parts are also variables, for the sake of shells.
    pub fn command(
        &self,
        program: Contents,
        operation: &str,
        arguments: &Map,
        details: Map,
    ) -> Result<StagedCommand> {
        let (_, function) = self.function.split_once('.').unwrap_or_default();
        let mut request = Map::new()
            .with("protocol", PROTOCOL)
            .with("operation", operation)
            .with("function", function);
        request.extend(details);
        let names: Vec<String> = arguments.keys().map(Value::to_string).collect();
        let mut env = variables("SALTMARSH_", &request, str::to_uppercase);
        env.push(("SALTMARSH_ARGUMENTS".into(), names.join(" ")));
        env.extend(variables("SALTMARSH_ARG_", arguments, str::to_owned));
        if let Some(positional) = request.field("positional").and_then(Value::as_list) {
            let numbered = (1u32..).zip(positional.iter().cloned()).collect();
            env.extend(variables("SALTMARSH_ARG_", &numbered, str::to_owned));
        }
        let mut stdin = serde_json::to_vec(&request.with("arguments", arguments.clone()))
            .map_err(|error| self.failure(&format!("cannot be given these arguments: {error}")))?;
        stdin.push(b'\n');
        // `env` starts the staged file, and its argument is what a plan shows of the command.
        let command =
            Command { program: "env".into(), env, stdin, whole_output: true, ..Command::default() };
        let command = command.arg(format!("SALTMARSH_EXTENSION={}", self.file));
        Ok(StagedCommand { command, contents: program, suffix: String::new(), folder: None })
    }

    pub fn reply<T: DeserializeOwned>(&self, output: &Output) -> Result<T> {
        if let Ok(Refusal { error, missing }) = serde_json::from_slice(&output.stdout) {
            let message = format!("{}: {error}", self.function);
            return Err(if missing { Failure::missing(message) } else { Failure::new(message) });
        }
        if !output.success() {
            return Err(self.failure(&format!("{}: {}", output.status, output.complaint())));
        }
        serde_json::from_slice(&output.stdout).map_err(|error| {
            let printed = output.stdout_text();
            let start = saltmarsh_model::cut::start(&printed, QUOTED_OUTPUT);
            self.failure(&format!("gave no valid reply ({error}); it printed `{start}`"))
        })
    }

    /// Calls a template function.
    pub fn call(
        &self,
        program: Vec<u8>,
        positional: Vec<Value>,
        keywords: &Map,
        host: &Observer<'_>,
    ) -> Result<Value> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Returned {
            value: Value,
        }
        let details = Map::new().with("positional", positional);
        let command = self.command(Contents::Bytes(program), "call", keywords, details)?;
        self.reply(&host.probe_script(&command)?).map(|Returned { value }| value)
    }

    fn failure(&self, what: &str) -> Failure {
        Failure::new(format!("{}: {} {what}", self.function, self.file))
    }
}

fn variables(prefix: &str, values: &Map, spell: fn(&str) -> String) -> Vec<(String, String)> {
    let variable = |(name, value): (&Value, &Value)| {
        let text = match value {
            Value::Bool(flag) => flag.to_string(),
            Value::String(_) | Value::Int(_) | Value::Float(_) => value.to_string(),
            _ => return None,
        };
        let name = spell(&name.to_string());
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let fits = text.len() <= MAX_VARIABLE && !text.contains('\0');
        (is_word && fits).then(|| (format!("{prefix}{name}"), text))
    };
    values.iter().filter_map(variable).collect()
}
