//! Released names, kept so that programs written against them still build.

#![allow(deprecated)]

use crate::promise::Effect;
use crate::{Digest, Map};

pub mod wire {
    use std::time::Duration;

    use crate::wire;

    // Not type aliases, as variants cannot be imported through those.    #[deprecated(note = "renamed to `HostCall`")]
    #[deprecated(note = "renamed to `ControllerCall`")]
    pub use wire::ControllerCall as Request;
    #[deprecated(note = "renamed to `ControllerReply`")]
    pub use wire::ControllerReply as Reply;
    pub use wire::HostCall as Question;
    #[deprecated(note = "renamed to `HostReply`")]
    pub use wire::HostReply as Answer;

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

#[cfg(test)]
mod tests {
    use crate::wire::Question::ReleaseLock;
    use crate::wire::{self, CONTROLLER_PATIENCE, Request, ToRunner};

    #[test]
    fn the_released_names_still_make_messages() {
        let mut frame = Vec::new();
        let ask = ToRunner::Ask { id: 1, timeout: CONTROLLER_PATIENCE, question: ReleaseLock };
        wire::encode(&ask, &mut frame).unwrap();
        wire::encode(&Request::Supply { step: 7 }, &mut frame).unwrap();
        let mut input = frame.as_slice();
        let ask = wire::read(&mut input, &mut Vec::new()).unwrap();
        assert!(matches!(ask, ToRunner::Ask { question: wire::HostCall::ReleaseLock, .. }));
        let request = wire::read(&mut input, &mut Vec::new()).unwrap();
        assert!(matches!(request, wire::ControllerCall::Supply { step: 7 }));
    }
}
