//! `saltmarsh.yaml`: the settings that the command line does not give.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::options::Share;
use saltmarsh_model::{Diagnostic, Location, Map, Value};
use serde::{Deserialize, Deserializer};

use crate::arguments::{Format, Settings};

const FILE: &str = "saltmarsh.yaml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    inventory: Option<PathBuf>,
    target: Option<Lenient<String>>,
    local: Lenient<bool>,
    states: Lenient<Vec<PathBuf>>,
    #[serde(alias = "pillar-root", alias = "pillar_roots")]
    pillar_root: Lenient<Vec<PathBuf>>,
    pillar: Map,
    grains: Map,
    #[serde(alias = "ssh-config")]
    ssh_config: Option<PathBuf>,
    sudo: Lenient<bool>,
    connections: Option<NonZeroUsize>,
    #[serde(alias = "connect-timeout")]
    connect_timeout: Option<Lenient<Duration>>,
    batch: Option<Lenient<Share>>,
    #[serde(alias = "max-fail")]
    max_fail: Option<Lenient<Share>>,
    deadline: Option<Lenient<Duration>>,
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

/// Fills in what `flags` leave open. Paths in the file are relative to its folder, which is
/// returned too.
pub fn complete(flags: Settings) -> Result<(Settings, PathBuf), Diagnostic> {
    let file =
        flags.config.clone().or_else(|| Some(PathBuf::from(FILE)).filter(|file| file.exists()));
    let Some(file) = file else { return Ok((flags, PathBuf::new())) };
    let config = read(&file)?;
    let folder = file.parent().unwrap_or(Path::new("")).to_owned();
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
    let settings = Settings {
        // The file's target names hosts of the file's inventory.
        target: flags.target.or(config.target.map(|target| target.0).filter(|_| !flags.local)),
        local: flags.local || config.local.0 && flags.inventory.is_none(),
        inventory: flags.inventory.or(config.inventory.map(locate)),
        states: roots(flags.states, config.states),
        pillar_root: roots(flags.pillar_root, config.pillar_root),
        pillar: Some(pillar),
        grains: Some(grains),
        ssh_config: flags.ssh_config.or(config.ssh_config.map(locate)),
        sudo: flags.sudo || config.sudo.0,
        connections: flags.connections.or(config.connections),
        connect_timeout: flags.connect_timeout.or(config.connect_timeout.map(|timeout| timeout.0)),
        batch: flags.batch.or(config.batch.map(|batch| batch.0)),
        max_fail: flags.max_fail.or(config.max_fail.map(|share| share.0)),
        deadline: flags.deadline.or(config.deadline.map(|deadline| deadline.0)),
        out: flags.out.or(config.out),
        verbose: flags.verbose || config.verbose.0,
        config: Some(file),
    };
    Ok((settings, folder))
}

fn read(file: &Path) -> Result<Config, Diagnostic> {
    let name = file.display().to_string();
    let bytes = std::fs::read(file)
        .map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
    let text = saltmarsh_sls::text::decode(&bytes, &name)?;
    // Our own loader has the limits, and the better words for tabs and repeated keys.
    if saltmarsh_sls::yaml::load(&text, &name)?.is_null() {
        return Ok(Config::default());
    }
    serde_yaml::from_str(&text).map_err(|error| {
        let place = |number: usize| u32::try_from(number).unwrap_or_default();
        let (line, column) =
            error.location().map_or((0, 0), |at| (place(at.line()), place(at.column())));
        let message = error.to_string();
        let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
        Diagnostic::error(message).at(Location::new(name, line, column))
    })
}
