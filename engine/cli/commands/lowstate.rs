//! Tells the data in a compiled state from its keywords, so that only the data is redacted.

use saltmarsh_fleet::functions::{Function, mask_inline_secrets};
use saltmarsh_model::arguments::Arguments;
use saltmarsh_model::options::Options;
use saltmarsh_model::{Map, Value};
use saltmarsh_secrets::Secrets;

/// Neither these nor their values are data.
const STRUCTURE: [&str; 6] =
    ["state", "fun", "order", "__sls__", "__env__", "__sls_included_from__"];
/// Each may be followed by `_in`, `_any` or `_all`.
const REQUISITES: [&str; 7] =
    ["require", "watch", "onchanges", "onfail", "prereq", "listen", "use"];

pub fn redacted(mut states: Vec<Map>, secrets: &Secrets) -> Value {
    states.iter_mut().for_each(mask_inline_secrets);
    if secrets.is_empty() {
        return states.into();
    }
    let options = Options::parameters();
    for state in &mut states {
        let word = |key| state.field(key).and_then(Value::as_str).unwrap_or_default();
        let function = Function::find(&format!("{}.{}", word("state"), word("fun")));
        let parameters = function.map(Function::parameters).unwrap_or_default();
        for (key, value) in state.iter_mut() {
            match (key.as_str().unwrap_or_default(), value) {
                (key, _) if STRUCTURE.contains(&key) => {}
                (key, Value::List(targets)) if is_requisite(key) => {
                    targets.iter_mut().for_each(|target| redact_target(target, secrets));
                }
                (_, value) => secrets.value(value),
            }
        }
        secrets.keys(state, |key| {
            let mut known = parameters.iter().chain(&options);
            key == "name"
                || key.starts_with("__") && key.ends_with("__")
                || STRUCTURE.contains(&key)
                || is_requisite(key)
                || known.any(|it| it.name == key || it.aliases.contains(&key))
        });
    }
    states.into()
}

fn is_requisite(key: &str) -> bool {
    let (stem, ending) = key.split_once('_').unwrap_or((key, ""));
    REQUISITES.contains(&stem) && matches!(ending, "" | "in" | "any" | "all")
}

/// Its keys are a module's name, `hosts` and `need`.
fn redact_target(target: &mut Value, secrets: &Secrets) {
    match target {
        Value::Map(entries) => entries.values_mut().take(1).for_each(|id| secrets.value(id)),
        id => secrets.value(id),
    }
}
