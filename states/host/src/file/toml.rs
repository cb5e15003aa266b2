//! TOML, for `file.serialize`.

use saltmarsh_host_modules::Result;
use saltmarsh_model::{Failure, Value};
use toml::{Table, Value as Toml};

/// `old` with `data` merged in, or `None` if it is a document that has the data already.
pub fn merged(old: Option<&str>, data: &Value) -> Result<Option<String>> {
    let Toml::Table(data) = convert(data)? else {
        return Err(Failure::new("a TOML document must be a mapping"));
    };
    let old = old.map(str::parse::<Table>).transpose();
    let old = old.map_err(|error| Failure::new(error.message()))?;
    let mut new = old.clone().unwrap_or_default();
    merge(&mut new, data);
    Ok((Some(&new) != old.as_ref()).then(|| new.to_string()))
}

fn merge(into: &mut Table, data: Table) {
    for (key, value) in data {
        match (into.get_mut(&key), value) {
            (Some(Toml::Table(old)), Toml::Table(new)) => merge(old, new),
            (_, value) => drop(into.insert(key, value)),
        }
    }
}

fn convert(value: &Value) -> Result<Toml> {
    Ok(match value {
        Value::Bool(flag) => Toml::Boolean(*flag),
        Value::Float(number) => Toml::Float(*number),
        Value::String(text) => Toml::String(text.to_string()),
        Value::List(items) => Toml::Array(items.iter().map(convert).collect::<Result<_>>()?),
        Value::Map(map) => {
            // As in Salt, a key without a value is left out.
            let given = map.iter().filter(|(_, value)| !value.is_null());
            let entries = given.map(|(key, value)| Ok((key.to_string(), convert(value)?)));
            Toml::Table(entries.collect::<Result<_>>()?)
        }
        other => match other.as_int().and_then(|number| i64::try_from(number).ok()) {
            Some(number) => Toml::Integer(number),
            None => return Err(Failure::new(format!("TOML cannot hold {other:#}"))),
        },
    })
}
