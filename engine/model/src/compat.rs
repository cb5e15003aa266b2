//! Released names, kept so that programs written against them still build.

#![allow(deprecated)]

use crate::promise::Effect;
use crate::{Digest, Map};

pub mod wire {
    use std::time::Duration;

    use crate::wire;

    #[deprecated(note = "renamed to `HostCall`")]
    pub type Question = wire::HostCall;
    #[deprecated(note = "renamed to `HostReply`")]
    pub type Answer = wire::HostReply;
    #[deprecated(note = "renamed to `ControllerCall`")]
    pub type Request = wire::ControllerCall;
    #[deprecated(note = "renamed to `ControllerReply`")]
    pub type Reply = wire::ControllerReply;

    #[deprecated(note = "renamed to `RUNNER_SILENCE_TIMEOUT`")]
    pub const RUNNER_PATIENCE: Duration = wire::RUNNER_SILENCE_TIMEOUT;
    #[deprecated(note = "renamed to `CONTROLLER_SILENCE_TIMEOUT`")]
    pub const CONTROLLER_PATIENCE: Duration = wire::CONTROLLER_SILENCE_TIMEOUT;
    #[deprecated(note = "renamed to `MAX_FRAME`")]
    pub const LONGEST_FRAME: usize = wire::MAX_FRAME;
    #[deprecated(note = "renamed to `MAX_PIECE`")]
    pub const LONGEST_PIECE: u64 = wire::MAX_PIECE;
}

impl Effect {
    /// One effect for each key of `changes`, whatever its value.
    #[deprecated(note = "it ignores the values; describe each action with `Effect::new`")]
    pub fn of_changes(changes: &Map) -> Vec<Self> {
        let effect = |key: String| Self {
            goal: Digest::of(&key),
            subject: key,
            verb: "change".into(),
            before: None,
        };
        changes.keys().map(ToString::to_string).map(effect).collect()
    }
}
