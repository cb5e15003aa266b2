//! `saltmarsh.yaml`: the settings that the command line does not give.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use saltmarsh_fleet::master::Master;
use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::options::{Aggregation, Share};
use saltmarsh_model::{Diagnostic, Location, Map, Value};
use saltmarsh_secrets::Secrets;
use saltmarsh_sls::{DataFile, Outline};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use crate::arguments::{Format, Lockout, OnFailure, Settings, UnknownArguments};

pub const FILE: &str = "saltmarsh.yaml";
const VAULT_PASSWORD_VARIABLE: &str = "ANSIBLE_VAULT_PASSWORD_FILE";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    inventory: Option<PathBuf>,
    target: Option<Lenient<String>>,
    local: Lenient<bool>,
    states: Lenient<Vec<PathBuf>>,
    #[serde(alias = "pillar-root", alias = "pillar_roots")]
    pillar_root: Lenient<Vec<PathBuf>>,
    saltenv: Option<Lenient<String>>,
    pillarenv: Option<Lenient<String>>,
    /// [`Master`] reads it, with Salt's rules for YAML.
    #[serde(rename = "master")]
    _master: Option<IgnoredAny>,
    pillar: Map,
    grains: Map,
    #[serde(alias = "unknown-arguments")]
    unknown_arguments: Option<UnknownArguments>,
    #[serde(alias = "salt-fallback")]
    salt_fallback: Lenient<bool>,
    #[serde(alias = "skip-unreachable")]
    skip_unreachable: Lenient<bool>,
    #[serde(alias = "repeat-failed")]
    repeat_failed: Lenient<bool>,
    #[serde(alias = "wait-lock")]
    wait_lock: Option<Lenient<Duration>>,
    follow: Lenient<bool>,
    #[serde(alias = "ssh-config")]
    ssh_config: Option<PathBuf>,
    sudo: Lenient<bool>,
    #[serde(alias = "ask-sudo-password")]
    ask_sudo_password: Lenient<bool>,
    #[serde(alias = "sudo-password")]
    sudo_password: Option<Lenient<String>>,
    connections: Option<NonZeroUsize>,
    #[serde(alias = "connect-timeout")]
    connect_timeout: Option<Lenient<Duration>>,
    persist: Option<Lenient<Duration>>,
    #[serde(alias = "reuse-control-socket")]
    reuse_control_socket: Lenient<bool>,
    #[serde(alias = "state-aggregate")]
    state_aggregate: Option<Lenient<Aggregation>>,
    batch: Option<Lenient<Share>>,
    #[serde(alias = "max-fail")]
    max_fail: Option<Lenient<Share>>,
    deadline: Option<Lenient<Duration>>,
    #[serde(alias = "gpg-keydir")]
    gpg_keydir: Option<PathBuf>,
    #[serde(alias = "vault-password-file")]
    vault_password_file: Option<PathBuf>,
    #[serde(alias = "keep-runs")]
    keep_runs: Option<usize>,
    #[serde(alias = "on-failure")]
    on_failure: Option<OnFailure>,
    lockout: Option<Lockout>,
    #[serde(alias = "lockout-timeout")]
    lockout_timeout: Option<Lenient<Duration>>,
    #[serde(alias = "history-runs")]
    history_runs: Option<usize>,
    #[serde(alias = "history-size")]
    history_size: Option<usize>,
    out: Option<Format>,
    verbose: Lenient<bool>,
}

/// Read as a state's argument would be: `yes` is true, and one path is a list of one.
#[derive(Default)]
struct Lenient<T>(T);

impl<'de, T: FromArgument> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        T::from_argument(&Value::deserialize(input)?).map(Self).map_err(serde::de::Error::custom)
    }
}

pub struct Completed {
    pub settings: Settings,
    /// Where saltmarsh.yaml is, or would be. Paths in the file are relative to it.
    pub folder: PathBuf,
    pub master: Master,
}

/// Fills in what `flags` leave open, from the file and then from the usual names.
pub fn complete(mut flags: Settings) -> Result<Completed, Diagnostic> {
    flags.config = flags.config.or_else(|| Some(PathBuf::from(FILE)).filter(|file| file.exists()));
    let folder = flags.config.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).to_owned();
    let (config, data) = match &flags.config {
        Some(file) => read(file)?,
        None => (Config::default(), DataFile { value: Value::Null, outline: Outline::whole(FILE) }),
    };
    let master = Master::read(data, &folder)?;
    let mut settings = merge(flags, config, &folder);

    let usual = |names: &[&str], fits: fn(&Path) -> bool| {
        names.iter().map(|name| folder.join(name)).find(|path| fits(path))
    };
    if settings.states.is_empty() && !master.gives_states() {
        settings.states.extend(usual(&["states", "salt"], Path::is_dir));
    }
    if settings.pillar_root.is_empty() && !master.gives_pillar() {
        settings.pillar_root.extend(usual(&["pillar"], Path::is_dir));
    }
    if settings.inventory.is_none() {
        settings.inventory =
            usual(&["roster", "inventory", "inventory.yaml", "inventory.ini"], Path::is_file);
    }
    Ok(Completed { settings, folder, master })
}

/// The settings that decide what a run does, for a plan or a record to keep.
pub fn to_map(settings: &Settings) -> Map {
    let text = |path: &PathBuf| path.display().to_string();
    let mut map = Map::new()
        .with("config", settings.config.as_ref().map(text))
        .with("inventory", settings.inventory.as_ref().filter(|_| !settings.local).map(text))
        .with("target", settings.target.clone())
        .with("failed", settings.failed.clone())
        .with("local", settings.local)
        .with("states", settings.states.iter().map(text).collect::<Value>())
        .with("pillar_root", settings.pillar_root.iter().map(text).collect::<Value>())
        .with("saltenv", settings.saltenv.clone())
        .with("pillarenv", settings.pillarenv.clone())
        .with("pillar", settings.pillar.clone())
        .with("grains", settings.grains.clone())
        .with("unknown_arguments", settings.warns_of_unknown_arguments().then_some("warn"))
        .with("salt_fallback", settings.salt_fallback)
        .with("skip_unreachable", settings.skip_unreachable)
        .with("repeat_failed", settings.repeat_failed)
        .with("on_failure", word(settings.on_failure))
        .with("lockout", word(settings.lockout))
        .with("lockout_timeout", settings.lockout_timeout.map(|it| format!("{}ms", it.as_millis())))
        .with("ssh_config", settings.ssh_config.as_ref().map(text))
        .with("persist", settings.persist.map(|it| format!("{}ms", it.as_millis())))
        .with("reuse_control_socket", settings.reuse_control_socket)
        // As a word, so that `false` is kept too.
        .with("state_aggregate", settings.state_aggregate.map(|it| it.to_string()))
        .with("sudo", settings.sudo)
        .with("ask_sudo_password", settings.ask_sudo_password)
        .with("gpg_keydir", settings.gpg_keydir.as_ref().map(text))
        .with("vault_password_file", settings.vault_password_file.as_ref().map(text))
        .with("batch", settings.batch.map(|share| share.to_string()))
        .with("max_fail", settings.max_fail.map(|share| share.to_string()));
    map.retain(|_, value| value.is_truthy());
    map
}

fn word(choice: Option<impl clap::ValueEnum>) -> Option<String> {
    Some(choice?.to_possible_value()?.get_name().to_owned())
}

/// Redacts those of [`to_map`]'s settings that are data, rather than paths and switches.
pub fn redact(kept: &mut Map, secrets: &Secrets) {
    for name in ["target", "pillar", "grains"] {
        kept.field_mut(name).into_iter().for_each(|value| secrets.value(value));
    }
}

/// Fills in what `flags` leave open from the settings that a plan kept.
pub fn restore(mut flags: Settings, kept: &Map) -> Result<Settings, Diagnostic> {
    let mut kept = kept.clone();
    flags.config = flags.config.or(kept.take("config").map(|path| path.to_string().into()));
    flags.failed = flags.failed.or(kept.take("failed").map(|run| run.to_string()));
    kept.retain(|name, _| !matches!(name.as_str(), Some("config" | "failed")));
    let config = serde_json::to_value(kept).and_then(serde_json::from_value);
    let config = config
        .map_err(|error| Diagnostic::error(format!("the plan's settings are damaged: {error}")))?;
    Ok(merge(flags, config, Path::new("")))
}

fn merge(flags: Settings, config: Config, folder: &Path) -> Settings {
    let locate = |path: PathBuf| match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    };
    let roots = |given: Vec<PathBuf>, configured: Lenient<Vec<PathBuf>>| {
        if given.is_empty() { configured.0.into_iter().map(locate).collect() } else { given }
    };
    let (mut pillar, mut grains) = (config.pillar, config.grains);
    saltmarsh_sls::merge(&mut pillar, &flags.pillar.unwrap_or_default());
    grains.extend(flags.grains.unwrap_or_default());
    Settings {
        // The file's target names hosts of the file's inventory.
        target: flags.target.or(config.target.map(|target| target.0).filter(|_| !flags.local)),
        local: flags.local || config.local.0 && flags.inventory.is_none(),
        inventory: flags.inventory.or(config.inventory.map(locate)),
        states: roots(flags.states, config.states),
        pillar_root: roots(flags.pillar_root, config.pillar_root),
        saltenv: flags.saltenv.or(config.saltenv.map(|name| name.0)),
        pillarenv: flags.pillarenv.or(config.pillarenv.map(|name| name.0)),
        pillar: Some(pillar),
        grains: Some(grains),
        unknown_arguments: flags.unknown_arguments.or(config.unknown_arguments),
        salt_fallback: flags.salt_fallback || config.salt_fallback.0,
        skip_unreachable: flags.skip_unreachable || config.skip_unreachable.0,
        repeat_failed: flags.repeat_failed || config.repeat_failed.0,
        wait_lock: flags.wait_lock.or(config.wait_lock.map(|timeout| timeout.0)),
        follow: flags.follow || config.follow.0,
        ssh_config: flags.ssh_config.or(config.ssh_config.map(locate)),
        sudo: flags.sudo || flags.ask_sudo_password || config.sudo.0 || config.ask_sudo_password.0,
        ask_sudo_password: flags.ask_sudo_password || config.ask_sudo_password.0,
        sudo_password: config.sudo_password.map(|password| password.0),
        connections: flags.connections.or(config.connections),
        connect_timeout: flags.connect_timeout.or(config.connect_timeout.map(|timeout| timeout.0)),
        persist: flags.persist.or(config.persist.map(|idle| idle.0)),
        reuse_control_socket: flags.reuse_control_socket || config.reuse_control_socket.0,
        state_aggregate: (flags.state_aggregate)
            .or(config.state_aggregate.map(|it| it.0.has_packages())),
        batch: flags.batch.or(config.batch.map(|batch| batch.0)),
        max_fail: flags.max_fail.or(config.max_fail.map(|share| share.0)),
        deadline: flags.deadline.or(config.deadline.map(|deadline| deadline.0)),
        out: flags.out.or(config.out),
        verbose: flags.verbose || config.verbose.0,
        gpg_keydir: flags.gpg_keydir.or(config.gpg_keydir.map(locate)),
        vault_password_file: (flags
            .vault_password_file
            .or_else(vault_password_file_from_environment))
        .or(config.vault_password_file.map(locate)),
        keep_runs: flags.keep_runs.or(config.keep_runs),
        on_failure: flags.on_failure.or(config.on_failure),
        lockout: flags.lockout.or(config.lockout),
        lockout_timeout: flags.lockout_timeout.or(config.lockout_timeout.map(|timeout| timeout.0)),
        history_runs: flags.history_runs.or(config.history_runs),
        history_size: flags.history_size.or(config.history_size),
        failed: flags.failed,
        config: flags.config,
    }
}

fn vault_password_file_from_environment() -> Option<PathBuf> {
    let path =
        PathBuf::from(std::env::var_os(VAULT_PASSWORD_VARIABLE).filter(|it| !it.is_empty())?);
    let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    in_home.map(|(rest, home)| home.join(rest)).or(Some(path))
}

/// A YAML file's text, and its data.
pub fn load(file: &Path) -> Result<(String, DataFile), Diagnostic> {
    let name = file.display().to_string();
    let bytes = std::fs::read(file)
        .map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
    let text = saltmarsh_sls::text::decode(&bytes, &name)?;
    let data = DataFile::load(&text, &name)?;
    Ok((text, data))
}

fn read(file: &Path) -> Result<(Config, DataFile), Diagnostic> {
    // Our own loader has the limits, and the better words for tabs and repeated keys.
    let (text, data) = load(file)?;
    if data.value.is_null() {
        return Ok((Config::default(), data));
    }
    serde_yaml::from_str(&text).map(|config| (config, data)).map_err(|error| {
        let place = |number: usize| u32::try_from(number).unwrap_or_default();
        let (line, column) =
            error.location().map_or((0, 0), |at| (place(at.line()), place(at.column())));
        let message = error.to_string();
        let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
        Diagnostic::error(message).at(Location::new(file.display().to_string(), line, column))
    })
}
