//! The flags that every command takes.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use saltmarsh_model::options::Share;
use saltmarsh_model::{Diagnostic, Map, duration};
use serde::Deserialize;

/// Each of these but `config` and `failed` can also be set in saltmarsh.yaml.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Settings (also in saltmarsh.yaml)")]
pub struct Settings {
    /// Read settings from this file [default: saltmarsh.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A Salt roster, an Ansible inventory, or a program that prints one [default: roster]
    #[arg(short, long, global = true, value_name = "FILE")]
    pub inventory: Option<PathBuf>,
    /// Salt's compound target syntax, and inventory groups [default: all]
    #[arg(short, long, global = true, value_name = "EXPR", allow_hyphen_values = true)]
    pub target: Option<String>,
    /// Only the hosts that failed in the last run, or in this one
    #[arg(long, global = true, value_name = "RUN", num_args = 0..=1, require_equals = true, default_missing_value = "last")]
    pub failed: Option<String>,
    /// This machine, as host `local`, without SSH
    #[arg(long, global = true, conflicts_with = "inventory")]
    pub local: bool,
    /// A root of state files; repeatable [default: states]
    #[arg(long, global = true, value_name = "DIR")]
    pub states: Vec<PathBuf>,
    /// A root of pillar files; repeatable [default: pillar]
    #[arg(long, global = true, value_name = "DIR")]
    pub pillar_root: Vec<PathBuf>,
    /// Use only this environment of the states [default: all for the top file, else base]
    #[arg(long, global = true, value_name = "NAME")]
    pub saltenv: Option<String>,
    /// Use only this environment of the pillar [default: all]
    #[arg(long, global = true, value_name = "NAME")]
    pub pillarenv: Option<String>,
    /// Merged over the pillar
    #[arg(long, global = true, value_name = "JSON", value_parser = json_mapping)]
    pub pillar: Option<Map>,
    /// Replaces top-level grains
    #[arg(long, global = true, value_name = "JSON", value_parser = json_mapping)]
    pub grains: Option<Map>,
    /// What a state's argument that neither we nor Salt know is [default: error]
    #[arg(long, global = true, value_name = "error|warn", hide_possible_values = true)]
    pub unknown_arguments: Option<UnknownArguments>,
    /// Run the functions that we lack through the host's own salt-call
    #[arg(long, global = true)]
    pub salt_fallback: bool,
    /// Let mine.get leave out the hosts that cannot be reached, with a warning
    #[arg(long, global = true)]
    pub skip_unreachable: bool,

    /// Try an onchanges state that has failed again in later runs, until it succeeds
    #[arg(long, global = true)]
    pub repeat_failed: bool,

    /// Let package states that follow each other share a transaction [default: as under `master`]
    #[arg(long, global = true, value_name = "true|false", hide_possible_values = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub state_aggregate: Option<bool>,

    /// What happens to a host on which a state fails [default: keep]
    #[arg(long, global = true, value_name = "WHAT")]
    pub on_failure: Option<OnFailure>,

    /// What happens to a host that takes no new login after its changes [default: off]
    #[arg(long, global = true, value_name = "WHAT")]
    pub lockout: Option<Lockout>,

    /// How long a host waits for that login [default: 1m]
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration::parse)]
    pub lockout_timeout: Option<Duration>,

    /// How many runs each host remembers, to undo them; 0 remembers none [default: 10]
    #[arg(long, global = true, value_name = "N")]
    pub history_runs: Option<usize>,

    /// How many megabytes those runs may take on a host [default: 256]
    #[arg(long, global = true, value_name = "MB")]
    pub history_size: Option<usize>,

    /// Wait this long for another run to let go of the hosts [default: not at all]
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration::parse)]
    pub wait_lock: Option<Duration>,

    /// Show what commands print as they run, on standard error
    #[arg(long, global = true)]
    pub follow: bool,

    /// As ssh -F
    #[arg(long, global = true, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
    /// Become root on the hosts
    #[arg(long, global = true)]
    pub sudo: bool,
    /// Ask for sudo's password; implies --sudo
    #[arg(short = 'K', long, global = true)]
    pub ask_sudo_password: bool,
    /// Only in saltmarsh.yaml, as a command line is no place for it.
    #[arg(skip)]
    pub sudo_password: Option<String>,
    /// How many hosts may be connecting at once [default: 32]
    #[arg(long, global = true, value_name = "N")]
    pub connections: Option<std::num::NonZeroUsize>,
    /// How long a host may take to accept our login [default: 15s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration::parse)]
    pub connect_timeout: Option<Duration>,
    /// Keep each connection for later commands, until it has been idle for this long
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration::parse)]
    pub persist: Option<Duration>,
    /// Use a connection of your own, if one is open at ssh's ControlPath
    #[arg(long, global = true)]
    pub reuse_control_socket: bool,
    /// Run on this many hosts at a time, in inventory order
    #[arg(long, global = true, value_name = "N|N%", value_parser = batch)]
    pub batch: Option<Share>,
    /// With --batch: start no further batch once more hosts than this have failed [default: 0]
    #[arg(long, global = true, value_name = "N|N%")]
    pub max_fail: Option<Share>,
    /// Cancel whatever is still running after this long
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration::parse)]
    pub deadline: Option<Duration>,
    /// gpg's home folder, for pillars that use the gpg renderer [default: gpg's own]
    #[arg(long, global = true, value_name = "DIR")]
    pub gpg_keydir: Option<PathBuf>,
    /// Holds or prints Ansible Vault's password [default: $ANSIBLE_VAULT_PASSWORD_FILE]
    #[arg(long, global = true, value_name = "FILE")]
    pub vault_password_file: Option<PathBuf>,
    /// How many run records to keep; 0 records nothing [default: 200]
    #[arg(long, global = true, value_name = "N")]
    pub keep_runs: Option<usize>,
    /// The form of the results [default: text]
    #[arg(long, global = true, value_name = "FORMAT")]
    pub out: Option<Format>,
    /// List unchanged states too
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Text,
    Json,
    Yaml,
    Markdown,
    Html,
    Dot,
    Mermaid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UnknownArguments {
    Error,
    Warn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    Keep,
    Undo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lockout {
    Undo,
    Warn,
    Off,
}

impl Format {
    pub const DATA: &[Self] = &[Self::Text, Self::Json, Self::Yaml];
    pub const REPORT: &[Self] = &[Self::Text, Self::Json, Self::Yaml, Self::Markdown, Self::Html];
}

impl Settings {
    pub fn warns_of_unknown_arguments(&self) -> bool {
        self.unknown_arguments == Some(UnknownArguments::Warn)
    }

    /// The chosen output format, which must be one that the command has.
    pub fn format(&self, offered: &[Format]) -> Result<Format, Diagnostic> {
        let name = |format: &Format| format!("{format:?}").to_lowercase();
        match self.out.unwrap_or(Format::Text) {
            chosen if offered.contains(&chosen) => Ok(chosen),
            chosen => {
                Err(Diagnostic::error(format!("this command has no `--out {}`", name(&chosen)))
                    .help(format!(
                        "it has {}",
                        offered.iter().map(name).collect::<Vec<_>>().join(", ")
                    )))
            }
        }
    }

    pub fn make_paths_absolute(&mut self) {
        let single = [
            &mut self.config,
            &mut self.inventory,
            &mut self.ssh_config,
            &mut self.gpg_keydir,
            &mut self.vault_password_file,
        ];
        for path in
            single.into_iter().flatten().chain(&mut self.states).chain(&mut self.pillar_root)
        {
            *path = std::path::absolute(&*path).unwrap_or_else(|_| path.clone());
        }
    }
}

fn json_mapping(text: &str) -> Result<Map, String> {
    serde_json::from_str(text).map_err(|error| format!("it must be a JSON object: {error}"))
}

fn batch(text: &str) -> Result<Share, String> {
    text.parse::<Share>()?.as_batch()
}
