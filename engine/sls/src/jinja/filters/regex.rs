use minijinja::Error;

use crate::jinja::call::{Argument, Call, Function, Outcome, fail};
use crate::jinja::value::{Value, tuple};
use crate::pattern::Pattern;

pub const FILTERS: &[(&str, Function)] = &[
    ("regex_search", |call| search(call, false)),
    ("regex_match", |call| search(call, true)),
    ("regex_replace", replace),
    ("regex_escape", escape),
];

fn compile(
    pattern: Argument<'_>,
    ignore_case: Argument<'_>,
    multiline: Argument<'_>,
) -> Result<Pattern, Error> {
    let flags = [(ignore_case, 'i'), (multiline, 'm')].into_iter();
    let flags: String = flags.filter(|(given, _)| given.flag()).map(|(_, flag)| flag).collect();
    Pattern::new(pattern.text()?, &flags).map_err(fail)
}

pub fn is_match(call: &Call<'_>) -> Result<bool, Error> {
    search(call, true).map(|groups| !groups.is_none())
}

/// The groups, or else the whole match, as a tuple.
fn search(call: &Call<'_>, at_start: bool) -> Outcome {
    let [text, pattern, ignore_case, multiline] =
        call.bind(["txt", "rgx", "ignorecase?", "multiline?"])?;
    let (text, pattern) = (text.text()?, compile(pattern, ignore_case, multiline)?);
    let groups = pattern.search(text).map_err(fail)?;
    if groups.is_empty() || at_start && !pattern.matches_start(text).map_err(fail)? {
        return Ok(Value::from(()));
    }
    let whole = usize::from(groups.len() > 1);
    Ok(tuple(groups.into_iter().skip(whole)))
}

fn replace(call: &Call<'_>) -> Outcome {
    let [text, pattern, replacement, ignore_case, multiline] =
        call.bind(["txt", "rgx", "val", "ignorecase?", "multiline?"])?;
    let pattern = compile(pattern, ignore_case, multiline)?;
    pattern.replace(text.text()?, replacement.text()?).map(Value::from).map_err(fail)
}

fn escape(call: &Call<'_>) -> Outcome {
    const SPECIAL: &str = "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c";
    let characters = call.subject()?.text()?.chars();
    let escaped =
        characters.flat_map(|it| SPECIAL.contains(it).then_some('\\').into_iter().chain([it]));
    Ok(escaped.collect::<String>().into())
}
