//! The stored form of a run: one line of JSON for each entry.

use std::path::PathBuf;

use saltmarsh_model::history::{Heading, Note};
use saltmarsh_model::lossless;
use serde::{Deserialize, Serialize};

use super::files::Node;
use crate::process::Command;

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct FirstLine {
    pub version: u32,
    /// Counts the host's runs, as the clocks of two controllers may disagree.
    #[serde(default)]
    pub serial: u64,
    #[serde(flatten)]
    pub heading: Heading,
}

/// `step` counts the `Step` entries.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    Step(Note),
    Action {
        step: usize,
        words: String,
    },
    /// Written before the action. `goal` is what it means to leave, if that is known.
    Before {
        step: usize,
        subject: Subject,
        was: Snapshot,
        goal: Option<Snapshot>,
    },
    After {
        step: usize,
        subject: Subject,
        left: Snapshot,
    },
    /// Small contents are kept here, in base64, as that takes one sync and not three.
    Contents {
        digest: String,
        bytes: String,
    },
    Reaction {
        step: usize,
        reaction: Reaction,
    },
    /// `redo` is what the step itself ran.
    Command {
        step: usize,
        undo: Box<Command>,
        redo: Option<Box<Command>>,
    },
    Lasting {
        step: usize,
        words: String,
    },
    Keys {
        step: usize,
        keys: saltmarsh_model::kept_keys::KeptKeys,
    },
    /// What cannot be taken back if the run dies now. `None` says that this is over.
    AtStake {
        step: usize,
        words: Option<String>,
    },
    /// A step of an undo has done all its work.
    Finished {
        step: usize,
    },
}

/// Something that an action changes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    File(#[serde(with = "lossless::path")] PathBuf),
    /// A path's owner and mode alone, so that a busy log is neither kept nor compared.
    Access(#[serde(with = "lossless::path")] PathBuf),
    /// `kind` is the name of a [`super::kinds::Kind`].
    Other {
        kind: String,
        name: String,
    },
}

/// How a subject stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Snapshot {
    Absent,
    Node(Node),
    Value(serde_json::Value),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reaction {
    Restart(String),
    Reload(String),
    Run(Box<Command>),
}

impl std::fmt::Display for Subject {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(path) | Self::Access(path) => write!(out, "{}", path.display()),
            Self::Other { kind, name } => match super::kinds::find(kind) {
                Ok(kind) => out.write_str(&kind.describe(name)),
                Err(_) => write!(out, "a {kind}"),
            },
        }
    }
}

/// The log without its padding, and without a line that a crash cut short, whose action never began.
pub fn whole_lines(stored: &[u8]) -> &[u8] {
    let written = stored.split(|byte| *byte == 0).next().unwrap_or_default();
    &written[..written.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1)]
}

#[test]
fn a_write_that_a_power_cut_left_with_a_hole_is_no_part_of_the_log() {
    assert_eq!(whole_lines(b"one\ntw\0\0\0ree\n\0\0"), b"one\n");
    assert_eq!(whole_lines(b"one\ntwo\nthr"), b"one\ntwo\n");
}
