//! Salt's two ways with nested data: following an `a:b:c` path, and merging.

use minijinja::Error;

use super::{Dict, List, Value, deep_copy, from_data, is_list, is_sequence, items};
use crate::jinja::errors::fail;
use crate::yaml;

/// `path` is text with delimiters, or a list of keys, or one key.
pub fn traverse(root: &Value, path: &Value, delimiter: &str) -> Result<Option<Value>, Error> {
    let keys = match path.as_str() {
        Some(text) => text.split(delimiter).map(Value::from).collect(),
        None if is_sequence(path) => items(path)?,
        None if path.is_undefined() => return Err(fail("the key to look up is undefined")),
        None => vec![path.clone()],
    };
    let mut found = root.clone();
    for key in &keys {
        let Some(next) = step(&found, key) else { return Ok(None) };
        found = super::usable(next)?;
    }
    Ok(Some(found))
}

fn step(value: &Value, key: &Value) -> Option<Value> {
    if let Some(dict) = Dict::of(value) {
        return dict
            .get(key)
            .or_else(|| dict.get(&from_data(&yaml::resolve_plain(key.as_str()?)?)));
    }
    let items = items(value).ok().filter(|_| is_list(value))?;
    let index = key.as_i64().or_else(|| key.as_str()?.parse().ok());
    // A list of mappings is searched as if it were one mapping.
    let key = index.map_or_else(|| key.clone(), Value::from);
    items.iter().find_map(|item| Dict::of(item)?.get(&key)).or_else(|| {
        let index = index.map(|it| if it < 0 { it + items.len() as i64 } else { it })?;
        items.get(usize::try_from(index).ok()?).cloned()
    })
}

/// Merges `source` into `target`, which from then on shares the parts that it took.
pub fn update(target: &Dict, source: &Dict, merge_lists: bool) -> Result<(), Error> {
    for (key, new) in source.pairs() {
        let old = target.get(&key).unwrap_or_default();
        if let Some((old, new)) = Dict::of(&old).zip(Dict::of(&new)) {
            update(old, new, merge_lists)?;
        } else if merge_lists && is_list(&old) && is_list(&new) {
            target.insert(key, &joined(&old, &new)?)?;
        } else {
            target.insert(key, &new)?;
        }
    }
    Ok(())
}

/// Like `update`, on a deep copy of `base`.
pub fn merged(base: &Value, source: &Dict, merge_lists: bool) -> Result<Value, Error> {
    let copy = deep_copy(base)?;
    let target = Dict::of(&copy).ok_or_else(|| fail("only mappings can be merged"))?;
    update(target, source, merge_lists).map(|()| copy)
}

/// A copy of the list `old`, then what only `new` has.
pub fn joined(old: &Value, new: &Value) -> Result<Value, Error> {
    let old = items(&deep_copy(old)?)?;
    let added: Vec<_> = items(new)?.into_iter().filter(|item| !old.contains(item)).collect();
    List::build(old.into_iter().chain(added))
}
