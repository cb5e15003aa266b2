//! The command line, as typed. `Project` turns it into what a command needs.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use saltmarsh_model::options::Share;
use saltmarsh_model::{Diagnostic, Map, duration};
use saltmarsh_sls::Selection;
use serde::Deserialize;

const EXIT_CODES: &str = "Exit codes:
    0  done; for plan, nothing to change
    1  a state failed or timed out, or its outcome is unknown
    2  plan only: there are changes
    3  bad usage, or the input did not compile; nothing was changed
    4  a host was unreachable or locked, and no state failed on its own account
    5  the saved plan is stale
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
    #[command(mut_arg("names", |names| names.required(false).required_unless_present("plan")))]
    Apply {
        #[command(flatten)]
        states: States,
        /// A dry run, with apply's output and exit codes
        #[arg(long)]
        test: bool,
        /// Apply exactly this saved plan, or nothing if anything has moved
        #[arg(long, value_name = "FILE", conflicts_with_all = ["names", "test", "confirm"])]
        plan: Option<PathBuf>,
        /// Show the plan and ask, then apply that plan
        #[arg(long, conflicts_with = "test")]
        confirm: bool,
    },
    /// Show what apply would change, and change nothing
    Plan {
        #[command(flatten)]
        states: States,
        /// Save the plan, for `apply --plan` and `show plan`
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Show what saltmarsh knows, or has compiled
    #[command(subcommand)]
    Show(Show),
    /// Report every problem in the tree, without touching a host
    Check {
        /// Only these; by default the highstate, and then every other SLS
        #[arg(value_name = "SLS")]
        names: Vec<String>,
    },
    /// Run a shell command, or a function such as pkg.version, on every host
    Run(AdHoc),
    /// Write a small project to start from
    Init {
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Explain a state function, or list them
    Doc {
        /// A function such as file.managed, a module such as file, or `common`
        topic: Option<String>,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
    /// The records of earlier runs
    #[command(subcommand)]
    Runs(Runs),
    /// Encrypt, edit and re-key pillar values
    #[command(subcommand)]
    Secret(Secret),
}

#[derive(Args)]
pub struct AdHoc {
    /// A command line, or a function with its arguments. Put -- before one that has options.
    #[arg(value_name = "COMMAND|FUNCTION", required = true)]
    pub words: Vec<String>,
    /// It is a command, even if it looks like a function
    #[arg(long)]
    pub shell: bool,
    /// End it after this long
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, default_value = "10m")]
    pub timeout: Duration,
}

#[derive(Subcommand)]
pub enum Runs {
    /// All of them, newest first
    List,
    /// One run, as text, JSON, Markdown, or HTML with a timeline
    Show {
        /// Its id, or the start of it [default: the last run]
        id: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum Secret {
    /// Make your age identity if you have none, and print its public key
    Keygen,
    /// Encrypt standard input, and print the value to put in a pillar
    Encrypt,
    /// Open a pillar file in $EDITOR with its secrets in the clear, as DEC["..."]
    Edit { file: PathBuf },
    /// Encrypt every secret anew, for the keys now in age-recipients.txt
    Rekey {
        /// Files or folders [default: the pillar roots and the inventory]
        paths: Vec<PathBuf>,
    },
}

#[derive(Subcommand)]
pub enum Show {
    #[command(flatten)]
    Fleet(ShowFleet),
    /// A saved plan, as text, JSON, Markdown or HTML
    Plan { file: PathBuf },
}

#[derive(Subcommand)]
pub enum ShowFleet {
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

impl Format {
    pub const DATA: &[Self] = &[Self::Text, Self::Json, Self::Yaml];
    pub const REPORT: &[Self] = &[Self::Text, Self::Json, Self::Yaml, Self::Markdown, Self::Html];
}

impl Settings {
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
        let single =
            [&mut self.config, &mut self.inventory, &mut self.ssh_config, &mut self.gpg_keydir];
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
