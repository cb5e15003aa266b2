//! The command line, as typed. `Project` turns it into what a command needs.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use saltmarsh_model::options::Share;
use saltmarsh_model::{Map, duration};
use saltmarsh_sls::Selection;
use serde::Deserialize;

const EXIT_CODES: &str = "Exit codes:
    0  done; for plan, nothing to change
    1  a state failed or timed out, or its outcome is unknown
    2  plan only: there are changes
    3  bad usage, or the input did not compile; nothing was changed
    4  a host was unreachable or locked, and no state failed on its own account
  130  interrupted";

/// Applies Salt state files to a fleet over SSH, as one dependency graph.
#[derive(Parser)]
#[command(name = "saltmarsh", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make the hosts match their states
    Apply {
        #[command(flatten)]
        states: States,
        /// A dry run, with apply's output and exit codes
        #[arg(long)]
        test: bool,
    },
    /// Show what apply would change, and change nothing
    Plan(States),
    /// Show what saltmarsh knows, or has compiled
    #[command(subcommand)]
    Show(Show),
    /// Report every problem in the tree, without touching a host
    Check {
        /// Only these; by default the highstate, and then every other SLS
        #[arg(value_name = "SLS")]
        names: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum Show {
    /// Each host's compiled states, as Salt's state.show_lowstate
    Lowstate(States),
    /// Each host's pillar
    Pillar,
    /// Each host's grains
    Grains,
    /// The SLS that the top file gives each host
    Top,
    /// The hosts of the target
    Hosts,
    /// The fleet's graph, as text, DOT or Mermaid
    Graph(States),
}

#[derive(Args)]
pub struct States {
    /// `highstate`, or the SLS to use
    #[arg(value_name = "highstate|SLS", required = true, value_delimiter = ',')]
    pub names: Vec<String>,
}

impl States {
    pub fn selection(&self) -> Selection {
        match self.names.as_slice() {
            [only] if only == "highstate" => Selection::Highstate,
            names => Selection::Sls(names.to_vec()),
        }
    }
}

/// Each of these can also be set in saltmarsh.yaml.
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
    /// This machine, as host `local`, without SSH
    #[arg(long, global = true, conflicts_with = "inventory")]
    pub local: bool,
    /// A root of state files; repeatable [default: states]
    #[arg(long, global = true, value_name = "DIR")]
    pub states: Vec<PathBuf>,
    /// A root of pillar files; repeatable [default: pillar]
    #[arg(long, global = true, value_name = "DIR")]
    pub pillar_root: Vec<PathBuf>,
    /// Merged over the pillar
    #[arg(long, global = true, value_name = "JSON", value_parser = json_mapping)]
    pub pillar: Option<Map>,
    /// Replaces top-level grains
    #[arg(long, global = true, value_name = "JSON", value_parser = json_mapping)]
    pub grains: Option<Map>,
    /// As ssh -F
    #[arg(long, global = true, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
    /// Become root on the hosts
    #[arg(long, global = true)]
    pub sudo: bool,
    /// How many hosts may be connecting at once [default: 32]
    #[arg(long, global = true, value_name = "N")]
    pub connections: Option<std::num::NonZeroUsize>,
    /// How long a host may take to accept our login [default: 15s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration::parse)]
    pub connect_timeout: Option<Duration>,
    /// Run on this many hosts at a time, in inventory order
    #[arg(long, global = true, value_name = "N|N%", value_parser = batch)]
    pub batch: Option<Share>,
    /// With --batch: start no further batch once more hosts than this have failed [default: 0]
    #[arg(long, global = true, value_name = "N|N%")]
    pub max_fail: Option<Share>,
    /// Cancel whatever is still running after this long
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration::parse)]
    pub deadline: Option<Duration>,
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
    Dot,
    Mermaid,
}

fn json_mapping(text: &str) -> Result<Map, String> {
    serde_json::from_str(text).map_err(|error| format!("it must be a JSON object: {error}"))
}

fn batch(text: &str) -> Result<Share, String> {
    text.parse::<Share>()?.as_batch()
}
