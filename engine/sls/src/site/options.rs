//! The settings of Salt's master that decide how files combine.

use saltmarsh_model::arguments::{Arguments, FromArgument, expected};
use saltmarsh_model::options::Aggregation;
use saltmarsh_model::{Map, Value, arguments};

use crate::jinja::SiteWhitespace;
use crate::target::NodeGroups;

arguments! {
    pub struct Options {
        nodegroups: NodeGroups,
        state_top: String = "top.sls".to_owned(),
        state_top_saltenv: Option<String>,
        top_file_merging_strategy: TopMerging = TopMerging::Merge,
        default_top: String = "base".to_owned(),
        env_order: Vec<String>,
        pillarenv_from_saltenv: bool = false,
        pillar_source_merging_strategy: PillarMerging = PillarMerging::Recurse,
        pillar_merge_lists: bool = false,
        pillar_includes_override_sls: bool = false,
        pillar_raise_on_missing: bool = false,
        ext_pillar_first: bool = false,
        jinja_env: SiteWhitespace,
        jinja_sls_env: SiteWhitespace,
        failhard: bool = false,
        state_aggregate: Option<Aggregation>,
        vault: Map,
        opts: Map,
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::parse(&Map::new()).unwrap_or_else(|_| unreachable!("every option has a default"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopMerging {
    Merge,
    Same,
    MergeAll,
}

impl FromArgument for TopMerging {
    fn kind() -> String {
        "merge, same or merge_all".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        match value.as_str() {
            Some("merge") => Ok(Self::Merge),
            Some("same") => Ok(Self::Same),
            Some("merge_all") => Ok(Self::MergeAll),
            _ => Err(expected(&Self::kind(), value)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PillarMerging {
    Recurse,
    /// A later file's top-level key replaces an earlier one's.
    Overwrite,
    /// As `Recurse`, within one environment, and lists are never joined.
    None,
}

impl FromArgument for PillarMerging {
    fn kind() -> String {
        "smart, recurse, overwrite or none".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        match value.as_str() {
            Some("smart" | "recurse") => Ok(Self::Recurse),
            Some("overwrite") => Ok(Self::Overwrite),
            Some("none") => Ok(Self::None),
            _ => Err(expected(&Self::kind(), value)),
        }
    }
}
