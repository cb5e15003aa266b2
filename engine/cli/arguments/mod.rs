//! The command line, as typed. `Project` turns it into what a command needs.

mod settings;
mod show;
mod states;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use saltmarsh_model::duration;
pub use settings::{Format, Lockout, OnFailure, Settings, UnknownArguments};
pub use show::{Show, ShowFleet};
pub use states::States;

const EXIT_CODES: &str = "Exit codes:
    0  done; for plan, nothing to change
    1  a state failed or timed out, its outcome is unknown, output was lost, or --verify found changes
    2  plan only: there are changes
    3  bad usage, or the input did not compile; nothing was changed
    4  a host was unreachable or locked, and no state failed on its own account
    5  the plan is stale, a state could not keep to it, or undo found later changes
  130  interrupted, or not confirmed";

/// Applies Salt state files to a fleet over SSH, as one dependency graph.
#[derive(Parser)]
#[command(name = "saltmarsh", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Log ssh command lines, the commands that hosts start, and the time of each phase
    #[arg(long, global = true)]
    pub debug: bool,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make the hosts match their states
    #[command(mut_args(states::for_apply))]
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
        /// Plan again afterwards, and fail if anything is still to change
        #[arg(long, conflicts_with = "test")]
        verify: bool,
    },
    /// Show what apply would change, and change nothing
    Plan {
        #[command(flatten)]
        states: States,
        /// Save the plan, for `apply --plan` and `show plan`
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Take a run back, on the hosts that remember it
    Undo(Undo),
    /// Show what saltmarsh knows, or has compiled
    #[command(subcommand)]
    Show(Show),
    /// Report every problem in the tree, without touching a host
    Check {
        /// Only these; by default the highstate, and then every other SLS
        #[arg(value_name = "SLS")]
        names: Vec<String>,
    },
    /// Run a shell command, or a function such as pkg.version or service.restart, on every host
    Run(AdHoc),
    /// Bring a file from every host, to FOLDER/HOST/PATH
    Fetch(Fetch),
    /// Close the connections that --persist has kept: all, or those that -i, -t or --failed name
    Disconnect,
    /// Write a small project to start from
    Init {
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// Write one that points at the tree of the Salt master whose configuration is here
        #[arg(long, value_name = "DIR")]
        from_salt: Option<PathBuf>,
    },
    /// Pin the gitfs remotes to what they have now, in saltmarsh.lock
    Lock,
    /// Explain a state function, a keyword, a requisite or a template function, or list them
    Doc {
        /// Such as file.managed, file or onchanges; or common, functions, requisites, keywords, templates or filters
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
pub struct Undo {
    /// Its id, or the start of it [default: the last run that changed anything]
    pub run: Option<String>,
    /// Leave the states with such an ID as they are (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub skip: Vec<String>,
    /// Show what would be taken back, and change nothing
    #[arg(long)]
    pub test: bool,
    /// Show that and ask, then do exactly that
    #[arg(long, conflicts_with = "test")]
    pub confirm: bool,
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

#[derive(Args)]
pub struct Fetch {
    /// The file's absolute path on the hosts
    pub path: PathBuf,
    /// Where the copies go
    pub folder: PathBuf,
    /// Give a host up after this long
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, default_value = "10m")]
    pub timeout: Duration,
}

#[derive(Subcommand)]
pub enum Runs {
    /// All of them, newest first
    List {
        /// Those that the hosts remember, whoever made them
        #[arg(long)]
        hosts: bool,
    },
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
        /// Files or folders [default: the pillar roots, the inventory and saltmarsh.yaml]
        paths: Vec<PathBuf>,
    },
}
