//! The filters and tests of Ansible's that inventories commonly use.

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Error, State};
use saltmarsh_model::{Map, Value as Data};

use crate::jinja::call::{Call, Function, Outcome, defined, fail};
use crate::jinja::value::{self, Value, from_data, to_data};
use crate::pattern::Pattern;

const FILTERS: &[(&str, Function)] = &[
    ("basename", |call| Ok(call.subject()?.text()?.rsplit('/').next().unwrap_or_default().into())),
    ("bool", boolean),
    ("combine", combine),
    ("dict2items", dict_to_items),
    ("dirname", dirname),
    ("extract", extract),
    ("mandatory", |call| Ok(call.bind(["value", "msg?"])?[0].value())),
    ("regex_replace", regex_replace),
    ("regex_search", regex_search),
    ("ternary", ternary),
];

/// Ansible's names for filters that Salt has too.
const ALIASES: [(&str, &str); 4] = [
    ("b64decode", "base64_decode"),
    ("b64encode", "base64_encode"),
    ("from_json", "load_json"),
    ("from_yaml", "load_yaml"),
];

/// Salt's filters of these names give other answers than Ansible's.
const UNLIKE: [&str; 6] = ["ipaddr", "ipv4", "ipv6", "ipwrap", "random", "strftime"];

pub fn register(environment: &mut Environment<'static>) {
    for (name, filter) in FILTERS {
        environment.add_filter(*name, |state: &mut State<'_, '_>, all: Rest<ValueOrKwargs>| {
            let mut arguments = all.into_values();
            if let Some(subject) = arguments.first_mut() {
                *subject = defined(state, subject)?;
            }
            filter(&Call::new(name, &arguments))
        });
    }
    for (alias, name) in ALIASES {
        environment.add_filter(alias, move |state: &mut State<'_, '_>, subject: Value| {
            state.apply_filter(name, &[subject])
        });
    }
    UNLIKE.into_iter().for_each(|name| environment.remove_filter(name));
    environment.add_test("search", |text: &str, pattern: &str| -> Result<bool, Error> {
        Ok(!Pattern::new(pattern, "").and_then(|it| it.search(text)).map_err(fail)?.is_empty())
    });
    for name in ["lookup", "query", "q"] {
        environment.add_function(name, move |_: Rest<ValueOrKwargs>| -> Outcome {
            Err(fail(format!("Ansible's `{name}` cannot run here; write the value")))
        });
    }
}

fn boolean(call: &Call<'_>) -> Outcome {
    let word = call.subject()?.printed()?.to_lowercase();
    Ok(matches!(word.as_str(), "true" | "yes" | "on" | "1" | "1.0").into())
}

fn ternary(call: &Call<'_>) -> Outcome {
    let [test, yes, no, none] = call.bind(["value", "true_val", "false_val", "none_val?"])?;
    let chosen = none.some().filter(|_| test.value().is_none());
    Ok(chosen.unwrap_or(if test.flag() { yes } else { no }).value())
}

fn dirname(call: &Call<'_>) -> Outcome {
    let path = call.subject()?.text()?;
    let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    Ok(Some(folder.trim_end_matches('/')).filter(|it| !it.is_empty()).unwrap_or(folder).into())
}

fn extract(call: &Call<'_>) -> Outcome {
    let [key, container, more] = call.bind(["item", "container", "morekeys?"])?;
    let more = match more.some() {
        Some(keys) if value::is_sequence(&keys.value()) => keys.items()?,
        key => key.map(|key| key.value()).into_iter().collect(),
    };
    [key.value()].iter().chain(&more).try_fold(container.value(), |outer, key| outer.get_item(key))
}

fn combine(call: &Call<'_>) -> Outcome {
    let keywords = call.keywords_only();
    let [recursive] = keywords.bind(["recursive?"])?;
    let mut combined = Map::new();
    for argument in call.positional {
        let argument = to_data(argument)?;
        for item in argument.as_list().unwrap_or(std::slice::from_ref(&argument)) {
            let map = item.as_map().ok_or_else(|| fail("`combine` takes only mappings"))?;
            if recursive.flag() {
                crate::merge(&mut combined, map);
            } else {
                combined.extend(map.clone());
            }
        }
    }
    Ok(from_data(&combined.into()))
}

fn dict_to_items(call: &Call<'_>) -> Outcome {
    let subject = call.subject()?;
    let Data::Map(map) = subject.data()? else { return Err(subject.expected("a mapping")) };
    let item = |(key, value): (Data, Data)| Map::new().with("key", key).with("value", value);
    Ok(from_data(&map.into_iter().map(item).collect()))
}

fn pattern(text: &str, ignore_case: bool, multiline: bool) -> Result<Pattern, Error> {
    let flags = [(ignore_case, 'i'), (multiline, 'm')].into_iter();
    let flags: String = flags.filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
    Pattern::new(text, &flags).map_err(fail)
}

fn regex_replace(call: &Call<'_>) -> Outcome {
    let [text, regex, replacement, ignore_case, multiline] =
        call.bind(["value", "pattern", "replacement?", "ignorecase?", "multiline?"])?;
    let pattern = pattern(regex.text()?, ignore_case.flag(), multiline.flag())?;
    pattern.replace(&text.printed()?, replacement.text_or("")?).map(Value::from).map_err(fail)
}

/// The whole match, or a list of the groups that further arguments such as `\1` name.
fn regex_search(call: &Call<'_>) -> Outcome {
    let (positional, keywords) = (call.positional_only(), call.keywords_only());
    let ([text, regex], _) = positional.bind_some(["value", "regex"])?;
    let [ignore_case, multiline] = keywords.bind(["ignorecase?", "multiline?"])?;
    let (text, pattern) =
        (text.printed()?, pattern(regex.text()?, ignore_case.flag(), multiline.flag())?);
    let groups: Vec<Value> =
        pattern.search(&text).map_err(fail)?.into_iter().map(Into::into).collect();
    if groups.is_empty() || call.after(2).is_empty() {
        return Ok(groups.into_iter().next().unwrap_or_else(|| ().into()));
    }
    let group = |name: &Value| {
        let number = name.as_str().and_then(|it| it.strip_prefix('\\')?.parse::<usize>().ok());
        let found = number.and_then(|number| groups.get(number).cloned());
        found.ok_or_else(|| fail(format!("`regex_search` has no group `{name}`")))
    };
    value::List::build(call.after(2).iter().map(group).collect::<Result<Vec<_>, _>>()?)
}
