//! What `show` can show.

use std::path::PathBuf;

use clap::Subcommand;

use super::States;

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
    #[command(mut_args(super::states::for_lowstate))]
    Lowstate(States),
    /// A file as a state would render it for each host
    File {
        /// The ID of the state that writes it, or its path on the host
        #[arg(value_name = "ID|PATH")]
        file: String,
        /// The SLS to look in
        #[arg(value_name = "SLS", value_delimiter = ',', default_value = "highstate")]
        names: Vec<String>,
    },
    /// Each host's pillar, or one key of it
    Pillar {
        /// Such as database:port
        key: Option<String>,
        /// Name the file and line that set each value, and those that it overrode
        #[arg(long)]
        origin: bool,
    },
    /// Each host's grains
    Grains,
    /// The SLS that the top file gives each host
    Top,
    /// The hosts of the target
    Hosts,
    /// The fleet's graph, as text, DOT or Mermaid
    Graph(States),
}
