//! The messages about what a highstate made, and no longer declares.

use serde::{Deserialize, Serialize};

/// The module of the steps that stand for orphans. No SLS can name it.
pub const MODULE: &str = "orphan";
pub const LISTED: &str = "orphan.listed";
pub const PRUNED: &str = "orphan.pruned";
pub const FORGOTTEN: &str = "orphan.forgotten";

/// Marks a program as a highstate, whose creations the host notes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Highstate {
    /// Tells it from the highstates of other projects and environments.
    pub project: String,
    /// All that it declares. `None` if that is not known, or if the host has noted nothing yet.
    pub claims: Option<Vec<Claim>>,
}

/// Something that a state speaks of, as it is written there.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Claim {
    /// With the folders above it.
    Path(String),
    /// The same, where the state gives all of the file's contents.
    Contents(String),
    /// With all below it too.
    Tree(String),
    /// A file of a user's, as `config` of `ssh_auth` names it, and these keys in it, or any.
    Keys {
        user: String,
        config: String,
        keys: Option<Vec<String>>,
    },
    Job {
        user: String,
        identifier: String,
    },
    User(String),
    Group(String),
    Service(String),
    /// An account that a state needs, but does not declare.
    NeedsUser(String),
    NeedsGroup(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Orphan {
    /// What the ledger calls it.
    pub key: String,
    /// Such as "user ann".
    pub words: String,
}
