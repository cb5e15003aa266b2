//! Compares the changes of two dry runs as they were shown.

use saltmarsh_secrets::MASK;
use serde_json::Value as Json;

use crate::report::StateResult;

/// A reviewer saw them after a trip through JSON.
pub fn look_alike(
    planned: &Option<StateResult>,
    now: &Option<StateResult>,
    same_masking: bool,
) -> bool {
    let shown = |result: &Option<StateResult>| {
        let changes = result.as_ref().map(|result| &result.outcome.changes);
        serde_json::to_value(changes).ok()
    };
    let both = shown(planned).zip(shown(now));
    both.is_some_and(|(planned, now)| {
        planned == now || !same_masking && equal_but_for_masks(&planned, &now)
    })
}

/// Text with a mask in it is left to the hashes.
fn equal_but_for_masks(one: &Json, other: &Json) -> bool {
    let has_mask = |value: &Json| value.as_str().is_some_and(|text| text.contains(MASK));
    match (one, other) {
        (Json::Array(one), Json::Array(other)) => {
            one.len() == other.len()
                && one.iter().zip(other).all(|(a, b)| equal_but_for_masks(a, b))
        }
        (Json::Object(one), Json::Object(other)) => {
            one.len() == other.len()
                && one.iter().zip(other).all(|((a, first), (b, second))| {
                    (a == b || a.contains(MASK) || b.contains(MASK))
                        && equal_but_for_masks(first, second)
                })
        }
        _ => one == other || has_mask(one) || has_mask(other),
    }
}

#[cfg(test)]
mod tests {
    use saltmarsh_model::promise::Promise;
    use saltmarsh_model::{Map, Outcome};

    use super::*;

    #[test]
    fn another_releases_masks_are_no_drift_but_other_differences_are() {
        let result = |diff: &str, mode: u32| {
            let outcome = Outcome::applied("", Map::new().with("diff", diff).with("mode", mode));
            let finished = std::time::SystemTime::UNIX_EPOCH;
            Some(StateResult { outcome, cause: None, finished, promise: Promise::default() })
        };
        let (released, now) = (result("+********+end", 644), result("+********\n+********", 644));
        assert!(look_alike(&released, &now, false));
        assert!(!look_alike(&released, &now, true));
        assert!(!look_alike(&released, &result("+********", 600), false));
    }
}
