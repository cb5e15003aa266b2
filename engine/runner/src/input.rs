use saltmarsh_model::Outcome;
use saltmarsh_model::wire::ToRunner;

/// What the runner's main loop waits for.
#[allow(clippy::large_enum_variant, reason = "few are queued at once")]
pub enum Input {
    Controller(ToRunner),
    ControllerGone,
    Finished { step: usize, outcome: Outcome },
    Peeked { step: usize, outcome: Outcome },
}
