//! Bounds on what input may cost. `docs/limits.md` describes each one.

use std::time::Duration;

pub const FILE_BYTES: usize = 16 << 20;
pub const RENDERED_BYTES: usize = 64 << 20;
/// Of lists and mappings, in YAML and in templates.
pub const NESTING: usize = 100;
/// In one list or mapping that a template builds, counting all levels.
pub const VALUES: usize = 2_000_000;
/// What the aliases of one YAML document may add to it.
pub const ALIAS_BYTES: usize = 64 << 20;
/// Keys, items and their containers in one YAML document.
pub(crate) const YAML_VALUES: usize = 5_000_000;
/// What one template holds at a time, with its output.
pub(crate) const TEMPLATE_BYTES: usize = 384 << 20;
/// What the includes of one host's pillar expand to.
pub(crate) const PILLAR_BYTES: usize = 256 << 20;
/// How often one host's pillar files are rendered again with other `defaults`.
pub(crate) const PILLAR_REPEATS: usize = 10_000;
/// The arguments that `names`, `use` and the `_in` requisites copy on one host.
pub(crate) const COPIED_BYTES: usize = 128 << 20;
/// States in a row that each name the next in `prereq`.
pub(crate) const PREREQ_CHAIN: usize = 1000;
/// Instructions of the template engine. Building 64 bytes of text also counts as one.
pub const TEMPLATE_STEPS: u64 = 20_000_000;
/// In the engine's units: a macro call costs about 6 and an include about 11.
pub const TEMPLATE_DEPTH: usize = 500;
/// Operators in a row, or `elif`s.
pub const CHAIN_LENGTH: usize = 1000;
/// Of `slsutil.renderer` within itself.
pub const NESTED_RENDERS: usize = 10;
/// For one template, not counting its calls to the host.
pub const TEMPLATE_TIME: Duration = Duration::from_secs(60);
/// For all of one host's files, with their calls to the host.
pub const RENDER_TIME: Duration = Duration::from_secs(600);
pub const INCLUDE_DEPTH: usize = 200;
pub const REGEX_BACKTRACKS: usize = 1_000_000;
/// On one host.
pub const STATES: usize = 250_000;
/// On one host, after globs and `sls:` have been expanded.
pub const REQUISITES: usize = 5_000_000;
/// From `log.warning` and above, on one host. Later ones are dropped.
pub const LOGGED_WARNINGS: usize = 100;
/// Words in a target expression.
pub const TARGET_WORDS: usize = 10_000;

pub(crate) fn mebibytes(bytes: usize) -> String {
    format!("{} MiB", bytes >> 20)
}
