//! The tests after `is`, where Jinja's or Salt's differ from minijinja's.

use minijinja::Environment;
use minijinja::value::{Rest, ValueKind, ValueOrKwargs};

use super::call::Call;
use super::filters::regex;
use super::value::{self, Dict, Value};

type Predicate = fn(&Value) -> bool;

const PREDICATES: [(&str, Predicate); 6] = [
    ("iterable", value::is_iterable),
    ("sequence", value::is_iterable),
    ("list", value::is_list),
    ("number", |value| matches!(value.kind(), ValueKind::Number | ValueKind::Bool)),
    ("mapping", is_mapping),
    ("callable", |value| {
        value.as_object().is_some() && !value::is_sequence(value) && !is_mapping(value)
    }),
];

const INHERITED: &str = "defined undefined none boolean true false odd even divisibleby integer \
    float string lower upper sameas equalto lessthan greaterthan in match";

fn is_mapping(value: &Value) -> bool {
    value.kind() == ValueKind::Map && value::own(value).is_ok_and(|it| Dict::of(&it).is_some())
}

pub fn names() -> impl Iterator<Item = &'static str> {
    PREDICATES.into_iter().map(|(name, _)| name).chain(INHERITED.split(' '))
}

pub fn register(environment: &mut Environment<'static>) {
    for (name, predicate) in PREDICATES {
        environment.add_test(name, move |value: &Value| predicate(value));
    }
    environment.add_test("match", |all: Rest<ValueOrKwargs>| {
        regex::is_match(&Call::new("match", &all.into_values()))
    });
}
