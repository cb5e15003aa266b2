use minijinja::Error;

use crate::jinja::call::{Argument, Call, Function, Outcome, fail};
use crate::jinja::globals::pairs;
use crate::jinja::value::{self, Dict, List, Value, tree};

pub const FILTERS: &[(&str, Function)] = &[
    ("traverse", traverse),
    ("set_dict_key_value", |call| edit(call, |_, new| Ok(new.value()))),
    ("append_dict_key_value", |call| edit(call, |old, new| extended(old, vec![new.value()]))),
    ("extend_dict_key_value", |call| edit(call, |old, new| extended(old, new.items()?))),
    ("update_dict_key_value", |call| edit(call, updated)),
    ("compare_dicts", compare),
    ("to_entries", to_entries),
    ("from_entries", from_entries),
];

fn traverse(call: &Call<'_>) -> Outcome {
    let [data, key, default, delimiter] = call.bind(["data", "key", "default?", "delimiter?"])?;
    let found = tree::traverse(&data.value(), &key.value(), delimiter.text_or(":")?)?;
    Ok(found.unwrap_or_else(|| default.value()))
}

/// Replaces the value at the end of a path, in place, making the mappings on the way.
fn edit(call: &Call<'_>, change: fn(Option<Value>, Argument<'_>) -> Outcome) -> Outcome {
    let [root, keys, new, delimiter, ordered] =
        call.bind(["in_dict", "keys", "value", "delimiter?", "ordered_dict?"])?;
    let mut keys: Vec<_> = keys.text()?.split(delimiter.text_or(":")?).map(Value::from).collect();
    let last = keys.pop().unwrap_or_default();
    root.dict()?;
    let parent = keys.into_iter().try_fold(root.value(), |parent, key| {
        let parent = as_dict(&parent)?;
        let child = parent.get(&key).filter(|child| Dict::of(child).is_some());
        child.map_or_else(|| parent.insert(key, &Dict::empty(ordered.flag())), Ok)
    })?;
    let parent = as_dict(&parent)?;
    parent.insert(last.clone(), &change(parent.get(&last).filter(|old| !old.is_none()), new)?)?;
    Ok(root.value())
}

fn as_dict(value: &Value) -> Result<&Dict, Error> {
    Dict::of(value)
        .ok_or_else(|| fail(format!("expected a mapping, found {}", value::describe(value))))
}

fn extended(old: Option<Value>, items: Vec<Value>) -> Outcome {
    let Some(old) = old else { return List::build(items) };
    let list = List::of(&old)
        .ok_or_else(|| fail(format!("cannot add items to {}", value::describe(&old))))?;
    items.iter().try_for_each(|item| list.push(item)).map(|()| old.clone())
}

fn updated(old: Option<Value>, new: Argument<'_>) -> Outcome {
    let old = old.unwrap_or_else(|| Dict::empty(false));
    for (key, value) in pairs(new)? {
        as_dict(&old)?.insert(key, &value)?;
    }
    Ok(old)
}

fn record(fields: [(&str, Value); 2]) -> Value {
    Value::from_pairs(fields)
}

fn compare(call: &Call<'_>) -> Outcome {
    let [old, new] = call.bind(["old", "new"])?;
    let (old, new) = (old.dict()?, new.dict()?);
    let changes = old.keys().into_iter().chain(new.keys()).filter_map(|key| {
        let (before, after) = (old.get(&key), new.get(&key));
        let shown = |side: Option<Value>| side.unwrap_or_else(|| "".into());
        (before != after).then(|| (key, record([("old", shown(before)), ("new", shown(after))])))
    });
    Dict::build(changes, false)
}

fn to_entries(call: &Call<'_>) -> Outcome {
    let data = call.subject()?;
    let pairs = match data.dict() {
        Ok(dict) => dict.pairs(),
        Err(_) => (0_u64..).map(Value::from).zip(data.items()?).collect(),
    };
    List::build(pairs.into_iter().map(|(key, value)| record([("key", key), ("value", value)])))
}

fn from_entries(call: &Call<'_>) -> Outcome {
    let entries = call.subject()?.items()?.into_iter().map(|entry| {
        let entry = as_dict(&entry)?;
        let field = |names: &[&str]| names.iter().find_map(|name| entry.get(&(*name).into()));
        let key =
            field(&["key", "Key", "name", "Name"]).ok_or_else(|| fail("an entry has no `key`"))?;
        Ok((key, field(&["value", "Value"]).unwrap_or(().into())))
    });
    Dict::build(entries.collect::<Result<Vec<_>, Error>>()?, false)
}
