//! Escaping for HTML, XML and URLs, in Jinja's spelling.

use minijinja::Error;

use crate::jinja::call::{Call, Function, Outcome};
use crate::jinja::globals::pairs;
use crate::jinja::value::{self, Value};

pub const FILTERS: &[(&str, Function)] = &[
    ("escape", escape),
    ("e", escape),
    ("forceescape", |call| Ok(Value::from_safe_string(escaped(&call.subject()?.value())?))),
    ("xmlattr", attributes),
    ("urlencode", urlencode),
];

fn escaped(value: &Value) -> Result<String, Error> {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
    Ok(entities.iter().fold(value::to_text(value)?, |text, (it, entity)| text.replace(*it, entity)))
}

fn escape(call: &Call<'_>) -> Outcome {
    let subject = call.subject()?.value();
    if subject.is_safe() { Ok(subject) } else { escaped(&subject).map(Value::from_safe_string) }
}

fn attributes(call: &Call<'_>) -> Outcome {
    let [dict, leading_space] = call.bind(["d", "autospace?"])?;
    let mut result = String::new();
    for (name, value) in dict.dict()?.pairs().iter().filter(|(_, it)| !it.is_none()) {
        let space = if result.is_empty() && !leading_space.flag_or(true) { "" } else { " " };
        result.push_str(&format!("{space}{}=\"{}\"", escaped(name)?, escaped(value)?));
    }
    Ok(result.into())
}

fn quoted(value: &Value, in_query: bool) -> Result<String, Error> {
    let quote = |byte: u8| match char::from(byte) {
        ' ' if in_query => "+".to_owned(),
        '/' if !in_query => "/".to_owned(),
        safe if safe.is_ascii_alphanumeric() || "_.-~".contains(safe) => safe.to_string(),
        _ => format!("%{byte:02X}"),
    };
    Ok(value::to_text(value)?.bytes().map(quote).collect())
}

fn urlencode(call: &Call<'_>) -> Outcome {
    let subject = call.subject()?;
    if subject.value().as_object().is_none() {
        return quoted(&subject.value(), false).map(Value::from);
    }
    let field =
        |(key, value): (Value, Value)| Ok(quoted(&key, true)? + "=" + &quoted(&value, true)?);
    Ok(pairs(subject)?.into_iter().map(field).collect::<Result<Vec<_>, Error>>()?.join("&").into())
}
