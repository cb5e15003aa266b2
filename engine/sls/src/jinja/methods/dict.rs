use crate::jinja::call::{Call, Function, Outcome, fail, none};
use crate::jinja::globals::pairs;
use crate::jinja::value::{Dict, List, Value, tuple};

pub const METHODS: &[(&str, Function)] = &[
    ("get", get),
    ("items", |call| {
        Ok(call.subject()?.dict()?.pairs().into_iter().map(|(k, v)| tuple([k, v])).collect())
    }),
    ("keys", |call| List::build(call.subject()?.dict()?.keys())),
    ("values", |call| Ok(call.subject()?.dict()?.pairs().into_iter().map(|(_, it)| it).collect())),
    ("update", update),
    ("pop", pop),
    ("popitem", popitem),
    ("setdefault", setdefault),
    ("clear", |call| call.subject()?.dict().map(Dict::clear).map(none)),
    ("copy", |call| {
        call.subject()?.dict().and_then(|dict| Dict::build(dict.pairs(), dict.ordered))
    }),
    ("fromkeys", fromkeys),
];

fn get(call: &Call<'_>) -> Outcome {
    let [dict, key, default] = call.bind(["self", "key", "default?"])?;
    if key.value().is_undefined() {
        return Err(key.invalid("is undefined"));
    }
    Ok(dict.dict()?.get(&key.value()).unwrap_or_else(|| default.value()))
}

fn update(call: &Call<'_>) -> Outcome {
    let positional = call.positional_only();
    let [dict, other] = positional.bind(["self", "other?"])?;
    for (key, value) in pairs(other)?.into_iter().chain(call.keywords.iter().cloned()) {
        dict.dict()?.insert(key, &value)?;
    }
    Ok(Value::from(()))
}

fn pop(call: &Call<'_>) -> Outcome {
    let [dict, key, default] = call.bind(["self", "key", "default?"])?;
    let found = dict.dict()?.remove(&key.value()).or_else(|| default.given().cloned());
    found.ok_or_else(|| fail(format!("`pop`: there is no key `{}`", key.value())))
}

fn popitem(call: &Call<'_>) -> Outcome {
    let [dict, last] = call.bind(["self", "last?"])?;
    let dict = dict.dict()?;
    let entry = match last.flag_or(true) {
        true => dict.pop_last(),
        false => {
            dict.keys().into_iter().next().and_then(|key| Some((key.clone(), dict.remove(&key)?)))
        }
    };
    entry
        .map(|(key, value)| tuple([key, value]))
        .ok_or_else(|| fail("`popitem`: the mapping is empty"))
}

fn setdefault(call: &Call<'_>) -> Outcome {
    let [dict, key, default] = call.bind(["self", "key", "default?"])?;
    let dict = dict.dict()?;
    dict.get(&key.value()).map_or_else(|| dict.insert(key.value(), &default.value()), Ok)
}

fn fromkeys(call: &Call<'_>) -> Outcome {
    let [_, keys, value] = call.bind(["self", "keys", "value?"])?;
    Dict::build(keys.items()?.into_iter().map(|key| (key, value.value())), false)
}
