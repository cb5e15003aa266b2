//! Jinja's filters with Python's arguments, and those that Salt adds.

pub mod encoding;
mod lists;
mod mappings;
mod markup;
pub mod network;
mod numbers;
pub mod random;
pub mod regex;
pub mod serializers;
mod sets;
mod sorting;
pub mod text;
pub mod time;

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, State};

use super::call::{Call, Function, Outcome, defined};
use super::value::{self, Value};
use super::{clock, methods};

const TABLES: [&[(&str, Function)]; 13] = [
    encoding::FILTERS,
    lists::FILTERS,
    mappings::FILTERS,
    markup::FILTERS,
    network::FILTERS,
    numbers::FILTERS,
    random::FILTERS,
    regex::FILTERS,
    serializers::FILTERS,
    sets::FILTERS,
    sorting::FILTERS,
    text::FILTERS,
    time::FILTERS,
];

/// Those that need the engine's state, and minijinja's own that need no change.
const OTHERS: &str = "default method_call abs attr capitalize count first items last length \
    lower map reject rejectattr reverse safe select selectattr striptags upper";

pub fn names() -> impl Iterator<Item = &'static str> {
    TABLES.into_iter().flatten().map(|(name, _)| *name).chain(OTHERS.split(' '))
}

pub fn register(environment: &mut Environment<'static>) {
    for (name, filter) in TABLES.into_iter().flatten() {
        environment.add_filter(*name, |state: &mut State<'_, '_>, all: Rest<ValueOrKwargs>| {
            clock::check(state)?;
            let mut arguments = all.into_values();
            if let Some(subject) = arguments.first_mut() {
                *subject = defined(state, subject)?;
            }
            filter(&Call::new(name, &arguments))
        });
    }
    environment.add_filter("default", default);
    environment.add_filter("d", default);
    environment.add_filter("items", items);
    environment.add_filter("method_call", method_call);
    environment.add_filter("striptags", minijinja_contrib::filters::striptags);
}

fn default(all: Rest<ValueOrKwargs>) -> Outcome {
    let arguments = all.into_values();
    let call = Call::new("default", &arguments);
    let [subject, fallback, boolean] = call.bind(["value", "default_value?", "boolean?"])?;
    let is_missing = subject.value().is_undefined() || boolean.flag() && !subject.flag();
    Ok(if is_missing { fallback.or("") } else { subject.value() })
}

/// Jinja gives nothing for an undefined value, however strict it is otherwise.
fn items(all: Rest<ValueOrKwargs>) -> Outcome {
    let arguments = all.into_values();
    let call = Call::new("items", &arguments);
    let [subject] = call.bind(["value"])?;
    let pairs = if subject.value().is_undefined() { Vec::new() } else { subject.dict()?.pairs() };
    value::List::build(pairs.into_iter().map(|(key, it)| value::tuple([key, it])))
}

fn method_call(
    state: &mut State<'_, '_>,
    subject: Value,
    name: String,
    all: Rest<ValueOrKwargs>,
) -> Outcome {
    let subject = value::own(&defined(state, &subject)?)?;
    if !methods::exists(&subject, &name) {
        return Ok(Value::from(()));
    }
    methods::call(state, &subject, &name, &all.into_values())
}
