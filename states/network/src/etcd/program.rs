//! What the etcd program says of itself, without starting a server.

use std::path::Path;

use saltmarsh_model::{Failure, FailureKind, Map};
use saltmarsh_network_modules::host::Ran;
use saltmarsh_network_modules::{RemoteObserver, Result, host};

/// They are flags of the program, but no settings of a member.
const NO_SETTINGS: [&str; 3] = ["h", "help", "version"];
/// The formula's variable for this is no flag.
const ARCHITECTURE: &str = "unsupported-arch";

/// What `binary --version` says. `None` if it does not say, or is only there in a dry run's plan.
pub async fn version(host: &dyn RemoteObserver, binary: &Path) -> Result<Option<String>> {
    let binary = host::shown(binary);
    if host::ask(host, "cmd.which", Map::new().with("cmd", &binary)).await?.is_null() {
        return Err(Failure::missing(format!(
            "the etcd binary {binary} is missing or not executable"
        )));
    }
    let crash = |cause| Failure::new(format!("the etcd binary crashes at start: {cause}"));
    match run(host, vec![binary.clone(), "--version".into()]).await {
        Ok(Ran { code: 0, stdout, .. }) => {
            Ok(stdout.lines().find_map(|line| line.strip_prefix("etcd Version: ")).map(Into::into))
        }
        Ok(Ran { code, stderr, .. }) => Err(crash(format!(
            "`{binary} --version` exited with {code} on {}: {stderr}",
            host.id()
        ))),
        Err(failure) if failure.kind == FailureKind::Missing => Ok(None),
        Err(failure) => Err(crash(failure.message)),
    }
}

/// A member gets its settings as variables, and ignores those that it does not know. As flags
/// they are refused, and `--version` ends the program once it has read them.
pub async fn check_config(host: &dyn RemoteObserver, binary: &Path, config: &Map) -> Result<()> {
    let refuse = |cause: &str| Err(Failure::new(format!("etcd refuses its `config`: {cause}")));
    let mut flags = Vec::new();
    for (key, value) in config.iter() {
        let flag = key.to_string().to_lowercase().replace('_', "-");
        let is_word = flag.starts_with(|it: char| it.is_ascii_alphanumeric())
            && flag.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
        if !is_word || NO_SETTINGS.contains(&&*flag) {
            return refuse(&format!("`{key}` is not a setting"));
        }
        let text = value.as_bool().map_or_else(|| value.to_string(), |it| it.to_string());
        // An empty variable counts as none, so only its name is checked, further down.
        flags.extend((flag != ARCHITECTURE).then_some((flag, text)));
    }
    let (unset, set): (Vec<_>, Vec<_>) = flags.into_iter().partition(|(_, text)| text.is_empty());
    for flags in unset.chunks(1).chain([&set[..]]).filter(|flags| !flags.is_empty()) {
        let mut words = vec![host::shown(binary), "--version".into()];
        words.extend(flags.iter().map(|(flag, text)| format!("--{flag}={text}")));
        let Ran { code, stderr, .. } = run(host, words).await?;
        let is_unset = flags.iter().all(|(_, text)| text.is_empty());
        let named = ["not defined", "no longer supported"];
        match stderr.lines().find(|line| named.iter().any(|words| line.contains(words))) {
            Some(line) => return refuse(line),
            None if code != 0 && !is_unset => {
                return refuse(stderr.lines().next().unwrap_or("it gives no reason"));
            }
            None => {}
        }
    }
    Ok(())
}

async fn run(host: &dyn RemoteObserver, words: Vec<String>) -> Result<Ran> {
    // Without this, etcd's own build of 3.4 exits at once on arm64. Elsewhere it has no effect.
    let variables = Map::new().with("ETCD_UNSUPPORTED_ARCH", "arm64");
    let call = Map::new().with("cmd", words).with("env", variables);
    host::within(host::CALL_TIMEOUT, host.id(), host::run(host, call)).await
}
