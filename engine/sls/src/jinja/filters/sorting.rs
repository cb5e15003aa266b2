use std::sync::Arc;

use minijinja::Error;
use minijinja::value::{Enumerator, Object, ObjectRepr};

use crate::jinja::call::{Argument, Call, Function, Outcome, fail};
use crate::jinja::globals::pairs;
use crate::jinja::value::{List, Value, key_of, tuple};

pub const FILTERS: &[(&str, Function)] = &[
    ("sort", sort),
    ("dictsort", dictsort),
    ("groupby", groupby),
    ("sorted_ignorecase", |call| {
        sorted(call.subject()?.items()?, false, |it| Ok(folded(it, false)))
    }),
    ("min", |call| extreme(call, |items| items.into_iter().min())),
    ("max", |call| extreme(call, |items| items.into_iter().rev().max())),
];

/// Follows a dotted path such as `owner.name`, if the argument was given.
pub fn attribute_of(item: &Value, attribute: Argument<'_>) -> Outcome {
    attribute.some().map_or_else(|| Ok(item.clone()), |path| follow(item, &path.printed()?))
}

fn follow(item: &Value, path: &str) -> Outcome {
    path.split('.').try_fold(item.clone(), |item, part| {
        let found = item.get_item(&key_of(part)).ok().filter(|it| !it.is_undefined());
        found.ok_or_else(|| fail(format!("an item has no attribute `{path}`")))
    })
}

fn folded(value: &Value, case_sensitive: bool) -> Value {
    value
        .as_str()
        .filter(|_| !case_sensitive)
        .map_or_else(|| value.clone(), |it| it.to_lowercase().into())
}

fn keyed(
    items: Vec<Value>,
    reverse: bool,
    key: impl Fn(&Value) -> Outcome,
) -> Result<Vec<(Value, Value)>, Error> {
    let keyed = items.into_iter().map(|item| Ok((key(&item)?, item)));
    let mut keyed = keyed.collect::<Result<Vec<_>, Error>>()?;
    keyed.sort_by(|(a, _), (b, _)| if reverse { b.cmp(a) } else { a.cmp(b) });
    Ok(keyed)
}

fn sorted(items: Vec<Value>, reverse: bool, key: impl Fn(&Value) -> Outcome) -> Outcome {
    List::build(keyed(items, reverse, key)?.into_iter().map(|(_, item)| item))
}

fn sort(call: &Call<'_>) -> Outcome {
    let [items, reverse, case_sensitive, attribute] =
        call.bind(["value", "reverse?", "case_sensitive?", "attribute?"])?;
    let fold = |value: &Value| folded(value, case_sensitive.flag());
    let paths = attribute.some().map(Argument::printed).transpose()?;
    sorted(items.items()?, reverse.flag(), |item| match &paths {
        Some(paths) => {
            paths.split(',').map(|path| follow(item, path).map(|it| fold(&it))).collect()
        }
        None => Ok(fold(item)),
    })
}

fn dictsort(call: &Call<'_>) -> Outcome {
    let [dict, case_sensitive, by, reverse] =
        call.bind(["value", "case_sensitive?", "by?", "reverse?"])?;
    let side = ["key", "value"].iter().position(|it| by.text_or("key").is_ok_and(|by| by == *it));
    let side = side.ok_or_else(|| by.invalid("must be key or value"))?;
    dict.dict()?;
    let entries = pairs(dict)?.into_iter().map(|(key, value)| tuple([key, value])).collect();
    sorted(entries, reverse.flag(), |it| {
        Ok(folded(&it.get_item_by_index(side)?, case_sensitive.flag()))
    })
}

fn extreme(call: &Call<'_>, pick: fn(Vec<Value>) -> Option<Value>) -> Outcome {
    let items = call.subject()?;
    pick(items.items()?).ok_or_else(|| items.invalid("is empty"))
}

fn groupby(call: &Call<'_>) -> Outcome {
    let [items, attribute, default, case_sensitive] =
        call.bind(["value", "attribute", "default?", "case_sensitive?"])?;
    let grouper = |item: &Value| {
        attribute_of(item, attribute).or_else(|error| default.given().cloned().ok_or(error))
    };
    let keyed =
        keyed(items.items()?, false, |item| Ok(folded(&grouper(item)?, case_sensitive.flag())))?;
    let groups = keyed.chunk_by(|(a, _), (b, _)| a == b).map(|group| {
        let key = group.first().map(|(_, item)| grouper(item)).transpose()?.unwrap_or_default();
        let members = List::build(group.iter().map(|(_, item)| item.clone()))?;
        Ok(Value::from_object(Group([key, members])))
    });
    List::build(groups.collect::<Result<Vec<_>, Error>>()?)
}

/// A pair whose halves are also `grouper` and `list`.
#[derive(Debug)]
struct Group([Value; 2]);

impl Object for Group {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let named = ["grouper", "list"].iter().position(|name| key.as_str() == Some(name));
        self.0.get(named.or_else(|| key.as_usize())?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(2)
    }
}
