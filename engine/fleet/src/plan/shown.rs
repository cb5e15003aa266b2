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
    both.is_some_and(|(planned, mut now)| {
        forget_additions(&planned, &mut now);
        planned == now || !same_masking && equal_but_for_masks(&planned, &now)
    })
}

/// An earlier release showed no contents of new files, and might name another state in "known
/// after". The hashes cover what is done in both cases.
fn forget_additions(planned: &Json, now: &mut Json) {
    let (Json::Object(planned), Json::Object(now)) = (planned, now) else { return };
    if planned.contains_key("diff") && !planned.contains_key("contents") {
        now.retain(|key, _| key != "contents");
    }
    if planned.contains_key("known after") && planned.len() == 1 {
        now.retain(|key, _| key == "known after");
    }
    if let Some((before, after)) = planned.get("known after").zip(now.get_mut("known after")) {
        after.clone_from(before);
    }
    for (key, inner) in now {
        planned.get(key).into_iter().for_each(|before| forget_additions(before, inner));
    }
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

    #[test]
    fn a_plan_from_before_new_files_were_shown_still_holds() {
        let result = |contents: Option<&str>| {
            let mut file = Map::new().with("diff", "New file");
            contents.into_iter().for_each(|text| file.set("contents", text));
            let outcome = Outcome::applied("", Map::new().with("/srv/site/index", file));
            let finished = std::time::SystemTime::UNIX_EPOCH;
            Some(StateResult { outcome, cause: None, finished, promise: Promise::default() })
        };
        assert!(look_alike(&result(None), &result(Some("new")), true));
        assert!(!look_alike(&result(Some("read")), &result(Some("unread")), true));
    }
}
