//! Salt's ways to write docker's options, each brought to the one form that `docker` is given.

use saltmarsh_model::Value;
use saltmarsh_model::arguments::{FromArgument, expected};

pub type Read = Result<Vec<String>, String>;

pub fn one(value: &Value) -> Read {
    Ok(Vec::from_iter(Some(String::from_argument(value)?).filter(|it| !it.is_empty())))
}

pub fn flag(value: &Value) -> Read {
    Ok(Vec::from_iter(bool::from_argument(value)?.then(|| "true".into())))
}

pub fn number(value: &Value) -> Read {
    let number = value.to_string().parse::<i64>().map_err(|_| expected("a number", value))?;
    Ok(Vec::from_iter((number != 0).then(|| number.to_string())))
}

/// `512m`, in bytes.
pub fn size(value: &Value) -> Read {
    let text = value.to_string().to_lowercase();
    let digits = text.trim_end_matches(['b', 'k', 'm', 'g']);
    let power = "kmg".chars().position(|unit| text.contains(unit)).map_or(0, |at| at + 1);
    let bytes = digits.parse::<i64>().ok().and_then(|count| count.checked_mul(1 << (10 * power)));
    number(&bytes.ok_or_else(|| expected("a size such as 512m", value))?.into())
}

/// A list, or text with commas.
pub fn several(value: &Value) -> Read {
    match value {
        Value::String(text) => {
            Ok(text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect())
        }
        other => Vec::from_argument(other),
    }
}

/// Also a mapping, or a list with mappings in it. Each becomes key, `separator`, value.
fn pairs(value: &Value, separator: char) -> Read {
    let pair = |(key, value): (&Value, &Value)| match value {
        Value::List(_) | Value::Map(_) => Err(format!("the value of `{key}` must be text")),
        Value::Null => Ok(format!("{key}{separator}")),
        _ => Ok(format!("{key}{separator}{value}")),
    };
    match value {
        Value::Map(map) => map.iter().map(pair).collect(),
        Value::List(items) => {
            let read =
                |it: &Value| if it.as_map().is_some() { pairs(it, separator) } else { one(it) };
            Ok(items.iter().map(read).collect::<Result<Vec<_>, _>>()?.concat())
        }
        other => several(other),
    }
}

pub fn with_colons(value: &Value) -> Read {
    pairs(value, ':')
}

/// `KEY=value`. Of a key that comes twice, the last counts.
pub fn assignments(value: &Value) -> Read {
    let mut all = std::collections::BTreeMap::new();
    for item in pairs(value, '=')? {
        let (key, value) = item.split_once('=').unwrap_or((&item, ""));
        all.insert(key.to_owned(), format!("{key}={value}"));
    }
    Ok(all.into_values().collect())
}

pub fn variables(value: &Value) -> Read {
    let is_sound = |it: &String| {
        it.split_once('=').is_some_and(|(name, _)| {
            !name.is_empty() && !name.starts_with('#') && !name.contains(char::is_whitespace)
        })
    };
    match pairs(value, '=')?.iter().all(is_sound) {
        true => assignments(value),
        false => Err("expected NAME=value for each variable".into()),
    }
}

/// A command: a list, or text that is split as a shell would.
pub fn words(value: &Value) -> Read {
    match value {
        Value::String(text) => shlex::split(text).ok_or_else(|| "a quote is not closed".into()),
        other => Vec::from_argument(other),
    }
}

pub fn capabilities(value: &Value) -> Read {
    Ok(several(value)?.iter().map(|it| capability(it)).collect())
}

pub fn capability(name: &str) -> String {
    name.to_uppercase().trim_start_matches("CAP_").into()
}

pub fn binds(value: &Value) -> Read {
    let Value::Map(map) = value else {
        return Ok(several(value)?.iter().map(|it| bind(it)).collect());
    };
    let read = |(source, target): (&Value, &Value)| match target.as_map() {
        None => Ok(bind(&format!("{source}:{target}"))),
        Some(details) => {
            let target = details.field("bind").ok_or_else(|| format!("`{source}` needs `bind`"))?;
            let is_read_only = details.field("ro").is_some_and(Value::is_truthy);
            let mode = details
                .field("mode")
                .map_or(if is_read_only { "ro" } else { "rw" }.into(), Value::to_string);
            Ok(bind(&format!("{source}:{target}:{mode}")))
        }
    };
    map.iter().map(read).collect()
}

/// Without what goes without saying.
pub fn bind(text: &str) -> String {
    let parts = text.strip_suffix(":rw").unwrap_or(text).split(':');
    Vec::from_iter(parts.map(|it| it.strip_suffix('/').filter(|it| !it.is_empty()).unwrap_or(it)))
        .join(":")
}

/// `name:alias`
pub fn links(value: &Value) -> Read {
    Ok(with_colons(value)?
        .into_iter()
        .map(|it| if it.contains(':') { it } else { format!("{it}:{it}") })
        .collect())
}

/// `host:container:rights`
pub fn devices(value: &Value) -> Read {
    let whole = |it: String| match it.matches(':').count() {
        0 => format!("{it}:{it}:rwm"),
        1 => format!("{it}:rwm"),
        _ => it,
    };
    Ok(several(value)?.into_iter().map(whole).collect())
}

/// `name=soft:hard`
pub fn limits(value: &Value) -> Read {
    let read = |item: &Value| {
        let text = match item.as_map() {
            None => item.to_string(),
            Some(map) => {
                let field = |name: &str| {
                    map.iter()
                        .find(|(key, _)| key.to_string().eq_ignore_ascii_case(name))
                        .map(|it| it.1.to_string())
                };
                format!(
                    "{}={}",
                    field("name")?,
                    Vec::from_iter(field("soft").into_iter().chain(field("hard"))).join(":")
                )
            }
        };
        let (name, limits) = text.split_once('=')?;
        let (soft, hard) = limits.split_once(':').unwrap_or((limits, limits));
        Some(format!("{name}={}:{}", soft.parse::<i64>().ok()?, hard.parse::<i64>().ok()?))
    };
    let items = value.as_list().map_or_else(
        || several(value).map(|all| all.into_iter().map(Value::from).collect()),
        |it| Ok(it.to_vec()),
    )?;
    items.iter().map(|it| read(it).ok_or_else(|| expected("name=soft:hard", it))).collect()
}

pub fn restart_policy(value: &Value) -> Read {
    // YAML reads `no` as false.
    let policy = if value.is_truthy() { one(value)? } else { Vec::new() };
    Ok(policy.iter().filter(|it| *it != "no").map(|it| it.trim_end_matches(":0").into()).collect())
}

/// `8080-8081/udp` is two ports.
fn port_range(text: &str) -> Option<(Vec<u16>, &str)> {
    let (range, protocol) = text.split_once('/').unwrap_or((text, "tcp"));
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let ports = Vec::from_iter(first.parse().ok()?..=last.parse().ok()?);
    (!ports.is_empty() && ["tcp", "udp", "sctp"].contains(&protocol)).then_some((ports, protocol))
}

/// `80/tcp`
pub fn ports(value: &Value) -> Read {
    let mut all = Vec::new();
    for item in several(value)? {
        let (ports, protocol) =
            port_range(&item).ok_or_else(|| format!("`{item}` is not a port"))?;
        all.extend(ports.iter().map(|port| format!("{port}/{protocol}")));
    }
    Ok(all)
}

/// `address:host port:port/tcp`
pub fn port_bindings(value: &Value) -> Read {
    let mut all = Vec::new();
    for item in several(value)? {
        let unreadable = || {
            format!(
                "`{item}` is not of the form [address:][host port:]port; quotes keep YAML from reading it as a number"
            )
        };
        let mut parts = item.rsplitn(3, ':');
        let (inner, protocol) = parts.next().and_then(port_range).ok_or_else(unreadable)?;
        let (outer, address) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let outer = match port_range(outer) {
            Some((ports, _)) if ports.len() == inner.len() => {
                ports.iter().map(u16::to_string).collect()
            }
            None if outer.is_empty() => vec![String::new(); inner.len()],
            _ => return Err(unreadable()),
        };
        all.extend(
            inner
                .iter()
                .zip(outer)
                .map(|(inner, outer)| binding(address, &outer, &format!("{inner}/{protocol}"))),
        );
    }
    Ok(all)
}

pub fn binding(address: &str, host_port: &str, port: &str) -> String {
    match address.trim_matches(['[', ']']) {
        address if address.contains(':') => format!("[{address}]:{host_port}:{port}"),
        "" if host_port.is_empty() => port.into(),
        "" => format!("{host_port}:{port}"),
        address => format!("{address}:{host_port}:{port}"),
    }
}

/// As `docker`'s own options, such as `health-cmd=true`.
pub fn health_check(value: &Value) -> Read {
    let read = |(key, given): (&Value, &Value)| {
        let key = key.to_string().to_lowercase().replace('_', "");
        let count = || given.as_int().ok_or_else(|| expected("a number", given));
        Ok(match key.as_str() {
            "test" => health_test(&Vec::from_argument(given)?),
            "retries" => format!("health-retries={}", count()?),
            "interval" | "timeout" => format!("health-{key}={}ns", count()?),
            "startperiod" => format!("health-start-period={}ns", count()?),
            _ => return Err(format!("`{key}` is not a part of a health check")),
        })
    };
    value.as_map().ok_or_else(|| expected("a mapping", value))?.iter().map(read).collect()
}

pub fn health_test(test: &[String]) -> String {
    match Vec::from_iter(test.iter().map(String::as_str)).as_slice() {
        ["NONE"] => "no-healthcheck=true".into(),
        ["CMD", words @ ..] => {
            format!("health-cmd={}", shlex::try_join(words.iter().copied()).unwrap_or_default())
        }
        ["CMD-SHELL", words @ ..] | words => format!("health-cmd={}", words.join(" ")),
    }
}
