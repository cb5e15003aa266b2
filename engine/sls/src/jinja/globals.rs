//! Functions that every template has.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use minijinja::value::{Object, Rest, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State};

use super::call::{Argument, Call, Function, Outcome, fail, none};
use super::value::{self, Dict, List, Namespace, Value};

const GLOBALS: &[(&str, Function)] = &[
    ("dict", |call| Dict::build(entries(call)?, false)),
    ("odict", |call| Dict::build(entries(call)?, true)),
    ("namespace", |call| Namespace::build(entries(call)?)),
    ("range", range),
    ("raise", |call| Err(fail(call.subject()?.printed()?))),
    ("ifelse", ifelse),
];

pub fn register(environment: &mut Environment<'static>) {
    for (name, function) in GLOBALS {
        let call = |all: Rest<ValueOrKwargs>| function(&Call::new(name, &all.into_values()));
        environment.add_function(*name, call);
    }
    environment.add_function("cycler", |items: Rest<Value>| {
        Value::from_object(Cycler { items: items.0, position: AtomicUsize::new(0) })
    });
    environment.add_function("joiner", minijinja_contrib::globals::joiner);
    environment.remove_global("debug");
}

/// The entries of a mapping, or of a list of pairs. None if the argument was left out.
pub fn pairs(argument: Argument<'_>) -> Result<Vec<(Value, Value)>, Error> {
    let Some(source) = argument.given() else { return Ok(Vec::new()) };
    if let Some(dict) = Dict::of(&value::own(source)?) {
        return Ok(dict.pairs());
    }
    let invalid = || argument.expected("a mapping or a list of pairs");
    let pair = |item: Value| {
        let [key, value] = value::items(&item).ok()?.try_into().ok()?;
        Some((key, value))
    };
    let items = argument.items().map_err(|_| invalid())?;
    items.into_iter().map(|item| pair(item).ok_or_else(invalid)).collect()
}

/// The arguments of `dict` and its kin.
fn entries(call: &Call<'_>) -> Result<Vec<(Value, Value)>, Error> {
    let positional = call.positional_only();
    let [source] = positional.bind(["mapping?"])?;
    Ok([pairs(source)?, call.keywords.clone()].concat())
}

fn range(call: &Call<'_>) -> Outcome {
    let [first, second, step] = call.bind(["start", "stop?", "step?"])?;
    let (start, stop) = match second.some() {
        Some(stop) => (first.integer()?, stop.integer()?),
        None => (0, first.integer()?),
    };
    let by =
        Some(step.integer_or(1)?).filter(|it| *it != 0).ok_or_else(|| step.invalid("is zero"))?;
    let distance = (i128::from(stop) - i128::from(start)) * i128::from(by.signum());
    let count = u128::try_from(distance).unwrap_or(0).div_ceil(by.unsigned_abs().into());
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    value::check_count(count)?;
    List::build(std::iter::successors(Some(start), |it| it.checked_add(by)).take(count))
}

/// `ifelse(test, value, test, value, ..., default)`
fn ifelse(call: &Call<'_>) -> Outcome {
    call.keywords_only().bind([])?;
    let (cases, [default]) = call.positional.as_chunks::<2>() else {
        return Err(fail("`ifelse` takes pairs of a test and a value, and then a default"));
    };
    Ok(cases.iter().find(|[test, _]| test.is_true()).map_or(default, |[_, value]| value).clone())
}

#[derive(Debug)]
struct Cycler {
    items: Vec<Value>,
    position: AtomicUsize,
}

impl Cycler {
    fn at(&self, position: usize) -> Option<Value> {
        self.items.get(position.checked_rem(self.items.len())?).cloned()
    }
}

impl Object for Cycler {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.at(self.position.load(Ordering::Relaxed)).filter(|_| key.as_str() == Some("current"))
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, method: &str, _: &[Value]) -> Outcome {
        match method {
            "next" => {
                Ok(self.at(self.position.fetch_add(1, Ordering::Relaxed)).unwrap_or_default())
            }
            "reset" => Ok(none(self.position.swap(0, Ordering::Relaxed))),
            _ => Err(Error::from(ErrorKind::UnknownMethod)),
        }
    }
}
