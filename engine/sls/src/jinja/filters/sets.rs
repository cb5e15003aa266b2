//! Lists treated as sets. Results keep the order of the input.

use std::collections::BTreeSet;

use minijinja::Error;
use saltmarsh_model::wildcard;

use crate::jinja::call::{Argument, Call, Function, Outcome};
use crate::jinja::value::{self, Dict, List, Value};
use crate::pattern::Pattern;

pub const FILTERS: &[(&str, Function)] = &[
    ("unique", |call| unique(call.subject()?.items()?)),
    ("union", |call| combine(call, |_, _| true)),
    ("intersect", |call| combine(call, |left, right| left && right)),
    ("difference", |call| combine(call, |_, right| !right)),
    ("symmetric_difference", |call| combine(call, |left, right| left != right)),
    ("compare_lists", compare_lists),
    ("check_whitelist_blacklist", check_lists),
];

/// Which of `items` are among `others`.
fn among(items: &[Value], others: &[Value]) -> Vec<bool> {
    let others: BTreeSet<_> = others.iter().collect();
    items.iter().map(|item| others.contains(item)).collect()
}

fn unique(items: Vec<Value>) -> Outcome {
    let mut seen = BTreeSet::new();
    List::build(items.iter().filter(|item| seen.insert(*item)).cloned())
}

/// `keep` is told whether an item is in the left list, and in the right.
fn combine(call: &Call<'_>, keep: fn(bool, bool) -> bool) -> Outcome {
    let [left, right] = call.bind(["lst1", "lst2"])?;
    let (left, right) = (left.items()?, right.items()?);
    let all = [left.as_slice(), &right].concat();
    let wanted = among(&all, &left).into_iter().zip(among(&all, &right)).map(|(a, b)| keep(a, b));
    unique(
        all.into_iter().zip(wanted).filter_map(|(item, wanted)| wanted.then_some(item)).collect(),
    )
}

fn compare_lists(call: &Call<'_>) -> Outcome {
    let [old, new] = call.bind(["old", "new"])?;
    let (old, new) = (old.items()?, new.items()?);
    let only = |items: &[Value], others| -> Vec<_> {
        items
            .iter()
            .zip(among(items, others))
            .filter(|(_, both)| !both)
            .map(|(it, _)| it.clone())
            .collect()
    };
    let sides = [("new", only(&new, &old)), ("old", only(&old, &new))].into_iter();
    Dict::build(
        sides.filter(|(_, it)| !it.is_empty()).map(|(side, it)| (side.into(), it.into())),
        false,
    )
}

fn check_lists(call: &Call<'_>) -> Outcome {
    let [text, allowed, denied] = call.bind(["value", "whitelist?", "blacklist?"])?;
    let text = text.text()?;
    let lists = |patterns: Argument<'_>| -> Result<bool, Error> {
        let all = if value::is_sequence(&patterns.value()) {
            patterns.items()?
        } else {
            vec![patterns.value()]
        };
        let is_regex_match =
            |it: &str| Pattern::new(&format!("(?:{it})\\Z"), "")?.matches_start(text);
        let matches =
            |it: &str| it == text || wildcard::matches(it, text) || is_regex_match(it) == Ok(true);
        Ok(all.iter().filter_map(Value::as_str).any(matches))
    };
    Ok((!lists(denied)? && (!allowed.flag() || lists(allowed)?)).into())
}
