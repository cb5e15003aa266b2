//! The host's half of the template functions that bring a file from the controller.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;

use saltmarsh_model::{Digest, Failure, Map, Value, arguments};

use super::declare::functions;
use crate::files::{Contents, StagedCommand, TemporaryFile, cannot};
use crate::process::{Command, Setting, shell_words};
use crate::{Observer, Result};

functions! {
    /// Keeps bytes in saltmarsh's own folder, and gives their path. Not in Salt.
    "cp.store": store(&["name", "contents"]), ReadsHost(|_| "/cached");
    /// As `cmd.script`, for a script's bytes. Not in Salt.
    "cmd.run_script": run_script(&["contents"]), RunsCommand(|_| {
        Map::new().with("pid", 0).with("retcode", 0).with("stdout", "").with("stderr", "")
    });
}

arguments! {
    pub(super) struct File {
        name: String,
        contents: Value,
    }
}

arguments! {
    pub(super) struct Script {
        contents: Value,
        args: Option<Value>,
        stdin: Option<String>,
        setting: Setting,
    }
}

fn bytes(contents: Value) -> Vec<u8> {
    match contents {
        Value::Bytes(bytes) => bytes,
        text => text.to_string().into(),
    }
}

/// The path holds the hash, so a plan that names it stands for these contents.
fn store(File { name, contents }: File, host: &Observer<'_>) -> Result<String> {
    if name.contains('/') || ["", ".", ".."].contains(&&*name) {
        return Err(Failure::new(format!("`{name}` is not the name of a file")));
    }
    let contents = bytes(contents);
    let folder = host.state_folder()?.join("cache").join(Digest::of(&contents).to_string());
    let path = folder.join(name);
    if fs::read(&path).ok().as_ref() != Some(&contents) {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.map_err(cannot("create", &folder))?;
        let draft = TemporaryFile::new(folder, "", 0o600, &Contents::Bytes(contents), host)?;
        fs::rename(&draft.0, &path).map_err(cannot("write", &path))?;
    }
    Ok(path.display().to_string())
}

fn run_script(script: Script, host: &Observer<'_>) -> Result<Map> {
    let words = match &script.args {
        Some(Value::List(words)) => words.iter().map(Value::to_string).collect(),
        Some(text) => {
            shell_words(&text.to_string()).ok_or_else(|| Failure::new("a quote is not closed"))?
        }
        None => Vec::new(),
    };
    let quoted = shlex::try_join(words.iter().map(String::as_str))
        .map_err(|it| Failure::new(it.to_string()))?;
    let command = script.setting.posix_command(&format!("\"$0\" {quoted}"), host)?;
    let output = host.probe_script(&StagedCommand {
        command: Command { whole_output: true, ..command }.stdin(script.stdin.unwrap_or_default()),
        contents: Contents::Bytes(bytes(script.contents)),
        suffix: String::new(),
        folder: None,
    })?;
    let result = Map::new().with("pid", output.pid).with("retcode", output.code());
    Ok(result.with("stdout", output.stdout_text()).with("stderr", output.stderr_text()))
}
