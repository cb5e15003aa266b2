use minijinja::Error;

use crate::jinja::call::{Argument, Call, Function, Outcome, fail, none};
use crate::jinja::value::{List, Value};

pub const METHODS: &[(&str, Function)] = &[
    ("append", append),
    ("extend", extend),
    ("insert", insert),
    ("pop", pop),
    ("remove", remove),
    ("index", index),
    ("count", count),
    ("sort", sort),
    ("reverse", |call| rearrange(call.subject()?, |items| items.reverse())),
    ("clear", |call| rearrange(call.subject()?, Vec::clear)),
    ("copy", |call| List::build(call.subject()?.items()?)),
];

fn list(receiver: Argument<'_>) -> Result<&List, Error> {
    receiver.given().and_then(List::of).ok_or_else(|| fail("a tuple cannot be changed"))
}

fn rearrange(receiver: Argument<'_>, change: impl FnOnce(&mut Vec<Value>)) -> Outcome {
    let list = list(receiver)?;
    let mut items = list.items();
    change(&mut items);
    list.rearrange(items);
    Ok(Value::from(()))
}

/// A negative index counts from the end.
fn position(length: usize, index: i64) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok()
}

fn append(call: &Call<'_>) -> Outcome {
    let [receiver, item] = call.bind(["self", "item"])?;
    list(receiver)?.push(&item.value()).map(none)
}

fn extend(call: &Call<'_>) -> Outcome {
    let [receiver, items] = call.bind(["self", "items"])?;
    items.items()?.iter().try_for_each(|item| list(receiver)?.push(item)).map(none)
}

fn insert(call: &Call<'_>) -> Outcome {
    let [receiver, index, item] = call.bind(["self", "index", "item"])?;
    let list = list(receiver)?;
    list.insert(position(list.count(), index.integer()?).unwrap_or(0), &item.value()).map(none)
}

fn pop(call: &Call<'_>) -> Outcome {
    let [receiver, index] = call.bind(["self", "index?"])?;
    let list = list(receiver)?;
    let item = position(list.count(), index.integer_or(-1)?).and_then(|at| list.remove(at));
    item.ok_or_else(|| index.invalid("is beyond the end of the list"))
}

fn find(receiver: Argument<'_>, item: Argument<'_>, start: i64) -> Result<usize, Error> {
    let items = receiver.items()?;
    let start = position(items.len(), start).unwrap_or(0);
    let found = items.iter().skip(start).position(|it| *it == item.value());
    found.map(|at| start + at).ok_or_else(|| item.invalid("is not in the list"))
}

fn remove(call: &Call<'_>) -> Outcome {
    let [receiver, item] = call.bind(["self", "item"])?;
    Ok(none(list(receiver)?.remove(find(receiver, item, 0)?)))
}

fn index(call: &Call<'_>) -> Outcome {
    let [receiver, item, start] = call.bind(["self", "item", "start?"])?;
    find(receiver, item, start.integer_or(0)?).map(Value::from)
}

fn count(call: &Call<'_>) -> Outcome {
    let [receiver, item] = call.bind(["self", "item"])?;
    Ok(receiver.items()?.iter().filter(|it| **it == item.value()).count().into())
}

fn sort(call: &Call<'_>) -> Outcome {
    let [receiver, reverse] = call.bind(["self", "reverse?"])?;
    rearrange(receiver, |items| {
        items.sort_by(|a, b| if reverse.flag() { b.cmp(a) } else { a.cmp(b) })
    })
}
