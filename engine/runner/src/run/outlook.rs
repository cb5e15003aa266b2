//! What a dry run remembers from one step to the next, besides the effects in the host's overlay.

use std::collections::{HashMap, HashSet};

use saltmarsh_model::promise::Promise;

use super::forecast::Bringers;

#[derive(Default)]
pub struct Outlook {
    /// The latest state that has work to do. A guard cannot see that work.
    pub last_pending: Option<String>,
    /// By the subject of each planned effect, the step that has it.
    pub planned_by: HashMap<String, usize>,
    /// The steps that would run a command, or act on a package or a service.
    pub may_make_files: HashSet<usize>,
    /// The same without the commands.
    pub may_alter_folders: HashSet<usize>,
    /// The latest state that would act on a package.
    pub last_transaction: Option<String>,
    pub bringers: Bringers,
    /// The steps that do just what they would do if nothing that they watch had changed.
    pub unprompted: HashSet<usize>,
    /// What each running step would do.
    pub promises: HashMap<usize, Promise>,
    /// For a step in the controller, the earlier state that one of its nested states depends on.
    pub nested_doubts: HashMap<usize, String>,
}
