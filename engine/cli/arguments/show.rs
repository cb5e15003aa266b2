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
