//! Arguments that are worked out at their state's turn: `__slot__:salt:module.function(arguments)`.
//!
//! The controller fills them as it supplies the state, and sends the arguments with the supply.

use saltmarsh_host_modules::Result;
use saltmarsh_model::{Failure, Map, Value};

use crate::Controller;
use crate::function::garbled;

const PREFIX: &str = "__slot__:";

/// Whether an argument has a slot where Salt looks for one: itself, its items, or the values of a
/// mapping that it is or lists.
pub fn is_in(argument: &Value) -> bool {
    let is_slot = |value: &Value| value.as_str().is_some_and(|text| text.starts_with(PREFIX));
    let items = argument.as_list().unwrap_or(std::slice::from_ref(argument));
    items.iter().any(|it| it.as_map().map_or_else(|| is_slot(it), |map| map.values().any(is_slot)))
}

pub fn fill(arguments: &Map, controller: &dyn Controller) -> Result<Map> {
    let mut filled = arguments.clone();
    for (name, argument) in filled.iter_mut() {
        let items = match argument {
            Value::List(items) => items.as_mut_slice(),
            single => std::slice::from_mut(single),
        };
        let places = items.iter_mut().flat_map(|item| match item {
            Value::Map(map) => map.values_mut().collect(),
            plain => vec![plain],
        });
        for place in places {
            if let Some(text) = place.as_str().and_then(|text| text.strip_prefix(PREFIX)) {
                *place = evaluate(text, controller).map_err(|failure| Failure {
                    message: format!("the slot in `{name}`: {failure}"),
                    ..failure
                })?;
            }
        }
    }
    Ok(filled)
}

/// The supply of a state that has slots.
pub fn pack(filled: &Map, supplied: &[u8]) -> Result<Vec<u8>> {
    postcard::to_stdvec(&(filled, supplied)).map_err(garbled)
}

/// Calls `load` with the arguments and the supply as the state is to see them.
pub(crate) fn unpack<T>(
    arguments: &Map,
    supplied: &[u8],
    load: fn(&Map, &[u8]) -> Result<T>,
) -> Result<T> {
    if !arguments.values().any(is_in) {
        return load(arguments, supplied);
    }
    let (filled, supplied): (Map, &[u8]) = postcard::from_bytes(supplied).map_err(garbled)?;
    load(&filled, supplied)
}

fn evaluate(text: &str, controller: &dyn Controller) -> Result<Value> {
    let malformed = || Failure::new(format!("expected `{PREFIX}salt:module.function(arguments)`"));
    let Slot { function, arguments, keywords, rest } = Slot::parse(text).ok_or_else(malformed)?;
    let (path, suffix) = rest.split_once('~').map_or((rest, None), |(it, more)| (it, Some(more)));
    let mut value = controller.call(function, arguments, keywords)?;
    for key in path.trim().split('.').skip(1) {
        let found = match &value {
            Value::List(items) => key.parse().ok().and_then(|at: usize| items.get(at)),
            other => other.as_map().and_then(|map| map.field(key)),
        };
        // Salt passes on nothing, and the state then does as if it lacked the argument.
        let absent = || Failure::new(format!("the answer of `{function}` has no `{key}`"));
        value = found.cloned().ok_or_else(absent)?;
    }
    let Some(suffix) = suffix.map(str::trim) else { return Ok(value) };
    let unquoted = |quote| suffix.strip_prefix(quote)?.strip_suffix(quote);
    let suffix = unquoted('"').or_else(|| unquoted('\'')).unwrap_or(suffix);
    match value {
        Value::String(text) => Ok((text + suffix).into()),
        other => Err(Failure::new(format!("`~` adds to text, not to {}", other.kind()))),
    }
}

#[derive(Debug, PartialEq)]
struct Slot<'a> {
    function: &'a str,
    arguments: Vec<Value>,
    keywords: Map,
    /// What follows the call.
    rest: &'a str,
}

impl<'a> Slot<'a> {
    /// As in Salt, every argument is text, and white space counts only within quotes.
    fn parse(text: &'a str) -> Option<Self> {
        let (function, inside) = text.strip_prefix("salt:")?.split_once('(')?;
        let (mut arguments, mut keywords) = (Vec::new(), Map::new());
        let (mut key, mut word, mut quote, mut depth) = (None, None::<String>, None, 0_usize);
        let mut characters = inside.chars();
        loop {
            let mut literal = None;
            match (characters.next()?, quote) {
                ('\\', None) => literal = characters.next(),
                ('\\', Some(end)) if characters.as_str().starts_with([end, '\\']) => {
                    literal = characters.next();
                }
                (c, Some(end)) if c == end => quote = None,
                (c, Some(_)) => literal = Some(c),
                (c @ ('"' | '\''), None) => (quote, word) = (Some(c), word.or(Some(String::new()))),
                (c, None) if c.is_whitespace() => {}
                ('=', None) if depth == 0 => key = word.take(),
                (c @ (',' | ')'), None) if depth == 0 => {
                    match (key.take(), word.take()) {
                        (Some(key), word) => keywords.set(key, word.unwrap_or_default()),
                        (None, word) => arguments.extend(word.map(Value::from)),
                    }
                    if c == ')' {
                        let (function, rest) = (function.trim(), characters.as_str());
                        let is_sound = rest.trim_start().chars().take(1).all(|c| ".~".contains(c));
                        return is_sound.then_some(Self { function, arguments, keywords, rest });
                    }
                }
                (c, None) => {
                    depth += usize::from("([{".contains(c));
                    depth = depth.checked_sub(usize::from(")]}".contains(c)))?;
                    literal = Some(c);
                }
            }
            literal.into_iter().for_each(|c| word.get_or_insert_default().push(c));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_call_as_salt_does() {
        let slot = Slot::parse(r#"salt:a.b( /x , "y, \"z)", k='', [1, 2]).c ~ d"#).unwrap();
        assert_eq!(Value::from(slot.arguments), vec!["/x", "y, \"z)", "[1,2]"].into());
        assert_eq!(
            (slot.function, slot.keywords, slot.rest),
            ("a.b", Map::new().with("k", ""), ".c ~ d")
        );
        for text in ["a.b()", "salt:a.b", "salt:a.b('x)", "salt:a.b(])", "salt:a.b() c"] {
            assert_eq!(Slot::parse(text), None, "{text}");
        }
    }
}
