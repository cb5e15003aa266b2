//! States as Salt's `state.show_lowstate` prints them.

use saltmarsh_model::{Chunk, Map, Need, RequisiteKind, Value};

use super::expand::{Details, States};
use super::order::{Priority, Step, reacts_in_salt};
use super::requisite::{Item, Keyword};

/// Those that every state has besides its arguments and requisites.
const OWN_KEYS: usize = 6;

/// As in Salt, the target of a `prereq` is listed twice: for its dry run and for its turn.
pub fn describe(states: States, steps: &[Step]) -> Vec<Map> {
    let states = states.chunks.into_iter().zip(states.details);
    let mut lows: Vec<_> = states.map(|(chunk, details)| Some(low_chunk(chunk, details))).collect();
    let listed = |step: &Step| {
        let low = lows.get_mut(step.state)?;
        if step.is_check { low.clone() } else { low.take() }
    };
    steps.iter().filter_map(listed).collect()
}

fn low_chunk(chunk: Chunk, details: Details) -> Map {
    let mut low = Map::new();
    low.reserve_exact(OWN_KEYS + chunk.arguments.len() + details.lists.len());
    low = low.with("state", &chunk.module).with("name", chunk.name);
    low = low.with("__sls__", &*chunk.sls).with("__env__", "base");
    if !chunk.included_from.is_empty() {
        low.set(
            "__sls_included_from__",
            Value::from_iter(chunk.included_from.iter().map(|it| &**it)),
        );
    }
    low.set("__id__", chunk.id);
    for (key, value) in chunk.arguments.into_iter().filter(|(key, _)| key.as_str() != Some("state"))
    {
        low.set(key, value);
    }
    for (keyword, items) in details.lists {
        let mut repeated = Vec::with_capacity(items.len());
        for written in items {
            let repeats = written.repeats;
            repeated.extend(std::iter::repeat_n(item(written), repeats));
        }
        low.set(key(keyword), Value::List(repeated));
    }
    if !reacts_in_salt(&chunk.module) {
        move_list(&mut low, "watch", "require");
        move_list(&mut low, "watch_any", "require_any");
    }
    match details.priority {
        Priority::Whole(number) => low.set("order", number),
        Priority::Fraction(number) => low.set("order", number),
        Priority::Unset | Priority::Last => {}
    }
    low.set("fun", chunk.function);
    let marks =
        [(RequisiteKind::Prereq, "__prerequiring__"), (RequisiteKind::Prerequired, "__prereq__")];
    for (kind, mark) in marks {
        if chunk.requisites.iter().any(|requisite| requisite.kind == kind) {
            low.set(mark, true);
        }
    }
    low
}

fn key(keyword: Keyword) -> String {
    match keyword {
        Keyword::Forward(kind) => kind.keyword().to_owned(),
        Keyword::Inverted(kind) => format!("{}_in", kind.keyword()),
        Keyword::Use => "use".to_owned(),
        Keyword::UseIn => "use_in".to_owned(),
    }
}

fn item(item: Item) -> Value {
    if item.bare {
        return Value::from(item.reference.pattern);
    }
    let mut written = Map::from_iter([(item.reference.module, item.reference.pattern)]);
    if let Some(remote) = &item.remote {
        written.set("hosts", &remote.hosts);
        match remote.need {
            Some(Need::All) => written.set("need", "all"),
            Some(Need::Any) => written.set("need", "any"),
            Some(Need::Majority) => written.set("need", "majority"),
            Some(Need::Count(count)) => written.set("need", count as u64),
            None => {}
        }
    }
    written.into()
}

fn move_list(low: &mut Map, from: &str, to: &str) {
    match (low.take(from), low.field_mut(to)) {
        (Some(Value::List(more)), Some(Value::List(items))) => items.extend(more),
        (Some(list), _) => low.set(to, list),
        (None, _) => {}
    }
}
