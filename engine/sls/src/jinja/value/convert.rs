//! Between minijinja's containers, ours, and the model's plain data.

use indexmap::IndexMap;
use minijinja::Error;
use minijinja::value::ValueKind;
use saltmarsh_model::{Map, Value as Data};

use super::nesting::{Budget, Level};
use super::{
    Dict, List, Namespace, Value, check_size, describe, is_sequence, items, to_float, tuple,
};
use crate::jinja::errors::fail;
use crate::json;

/// Turns minijinja's containers into ours. Ours keep their identity.
pub fn own(value: &Value) -> Result<Value, Error> {
    if value.as_object().is_none() {
        check_size(value.as_bytes().map_or(0, <[u8]>::len))?;
    } else if let Some(map) = value.downcast_object_ref::<IndexMap<Value, Value>>() {
        return Dict::build(map.iter().map(|(key, value)| (key.clone(), value.clone())), false);
    } else if value.is_tuple() {
        let members: Vec<_> = items(value)?.iter().map(own).collect::<Result<_, _>>()?;
        return Level::default().admit_all(members.iter()).map(|()| tuple(members));
    } else if is_sequence(value) && List::of(value).is_none() && !has_fields(value) {
        return List::build(items(value)?);
    }
    Ok(value.clone())
}

/// The groups of `groupby` are sequences with named fields, which a list would lose.
fn has_fields(value: &Value) -> bool {
    value.get_attr("grouper").is_ok_and(|field| !field.is_undefined())
}

pub fn from_data(data: &Data) -> Value {
    import(data, false)
}

pub fn from_ordered_data(data: &Data) -> Value {
    import(data, true)
}

pub(super) fn import(data: &Data, ordered: bool) -> Value {
    let inner = |data| import(data, ordered);
    match data {
        Data::Null => Value::from(()),
        Data::Bool(flag) => Value::from(*flag),
        Data::Int(number) => {
            i64::try_from(*number).map_or_else(|_| Value::from(*number), Value::from)
        }
        Data::Float(number) => Value::from(*number),
        Data::String(text) => super::unusable::text_or_unusable(text),
        Data::Bytes(bytes) => Value::from_bytes(bytes.clone()),
        Data::List(items) => List::trusted(items.iter().map(inner).collect()),
        Data::Map(map) => Dict::trusted(
            map.iter().map(|(key, value)| (inner(key), inner(value))).collect(),
            ordered,
        ),
    }
}

pub fn to_data(value: &Value) -> Result<Data, Error> {
    Exporter { sorted: false, budget: Budget::default() }.export(value, 0)
}

/// With the keys in the order that Salt's YAML writer gives them.
pub fn to_sorted_data(value: &Value) -> Result<Data, Error> {
    Exporter { sorted: true, budget: Budget::default() }.export(value, 0)
}

pub fn keywords_to_data<'a>(
    keywords: impl IntoIterator<Item = &'a (Value, Value)>,
) -> Result<Map, Error> {
    keywords.into_iter().map(|(key, value)| Ok((to_data(key)?, to_data(value)?))).collect()
}

struct Exporter {
    sorted: bool,
    budget: Budget,
}

impl Exporter {
    fn export(&mut self, value: &Value, depth: usize) -> Result<Data, Error> {
        self.budget.spend(value, depth)?;
        Ok(match value.kind() {
            ValueKind::None => Data::Null,
            ValueKind::Bool => Data::Bool(value.is_true()),
            ValueKind::Number if value.is_integer() => Data::Int(value.clone().try_into()?),
            ValueKind::Number => to_float(value).into(),
            ValueKind::String => value.as_str().into(),
            ValueKind::Bytes => Data::Bytes(value.as_bytes().unwrap_or_default().to_vec()),
            ValueKind::Seq | ValueKind::Iterable => {
                let items = items(value)?.into_iter();
                items.map(|item| self.export(&item, depth + 1)).collect::<Result<_, _>>()?
            }
            ValueKind::Invalid => return super::usable(value.clone()).map(|_| Data::Null),
            ValueKind::Map => self.export_map(value, depth + 1)?.into(),
            _ => {
                return Err(fail(format!(
                    "a value here is {}, which is not data",
                    describe(value)
                )));
            }
        })
    }

    fn export_map(&mut self, value: &Value, depth: usize) -> Result<Map, Error> {
        let value = Namespace::of(value).map_or(value, |namespace| &namespace.fields);
        let mut map = Map::new();
        for (key, item) in
            value.as_object().and_then(|it| it.try_iter_pairs()).into_iter().flatten()
        {
            if item.is_undefined() {
                return Err(fail(format!("the value for the key `{key}` is undefined")));
            }
            map.set(self.export(&key, depth)?, self.export(&item, depth)?);
        }
        if !self.sorted || Dict::of(value).is_some_and(|dict| dict.ordered) {
            return Ok(map);
        }
        Ok(json::entries(&map, true)
            .into_iter()
            .map(|(key, item)| (key.clone(), item.clone()))
            .collect())
    }
}

pub fn deep_copy(value: &Value) -> Result<Value, Error> {
    copy(&own(value)?, 0, &mut Budget::default())
}

fn copy(value: &Value, depth: usize, budget: &mut Budget) -> Result<Value, Error> {
    budget.spend(value, depth)?;
    let mut inner = |value: &Value| copy(value, depth + 1, budget);
    if let Some(dict) = Dict::of(value) {
        if let Some(copy) = dict.untouched_copy() {
            return Ok(copy);
        }
        let entries = dict.pairs().into_iter().map(|(key, value)| Ok((key, inner(&value)?)));
        Ok(Dict::trusted(entries.collect::<Result<_, Error>>()?, dict.ordered))
    } else if let Some(list) = List::of(value) {
        list.items().iter().map(inner).collect::<Result<_, _>>().map(List::trusted)
    } else {
        Ok(value.clone())
    }
}
