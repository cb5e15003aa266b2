//! Python's `%` and `str.format`. minijinja lays out each field; the conversions are ours.

use minijinja::Error;
use minijinja::formatting::{FormatStyle, format};

use super::call::{Call, Outcome, fail};
use super::value::{self, Dict, Value, check_size};

/// Refuses a width or a precision that would fill the memory.
fn check_widths(specification: &str) -> Result<(), Error> {
    let numbers = specification.split(|it: char| !it.is_ascii_digit()).filter(|it| !it.is_empty());
    numbers.map(|number| number.parse().unwrap_or(usize::MAX)).try_for_each(check_size)
}

pub fn printf(mut rest: &str, arguments: &[Value]) -> Outcome {
    let named = arguments.first().filter(|_| arguments.len() == 1).map(value::own).transpose()?;
    let mut unused = arguments.iter().cloned();
    let mut next = || unused.next().ok_or_else(|| fail("the format has more fields than values"));
    let mut result = String::new();
    while let Some((before, field)) = rest.split_once('%') {
        result.push_str(before);
        let keyed = field.strip_prefix('(').and_then(|field| field.split_once(')'));
        let field = keyed.map_or(field, |(_, field)| field);
        let (flags, field) = field
            .split_at(field.find(|it| !"#0- +.*123456789".contains(it)).unwrap_or(field.len()));
        let mut characters = field.trim_start_matches(['h', 'l', 'L']).chars();
        let conversion = characters.next().ok_or_else(|| fail("the format ends within a field"))?;
        rest = characters.as_str();
        if conversion == '%' {
            result.push('%');
            continue;
        }
        let mut flags = flags.to_owned();
        for _ in 0..flags.matches('*').count() {
            flags = flags.replacen('*', &next()?.to_string(), 1);
        }
        let argument = match keyed {
            Some((key, _)) => lookup(named.as_ref(), key)?,
            None => next()?,
        };
        result.push_str(&printf_field(&flags, conversion, argument)?);
        check_size(result.len())?;
    }
    // Python lets a mapping or a list go unused.
    if next().is_ok() && named.is_none_or(|it| it.as_object().is_none()) {
        return Err(fail("the format has fewer fields than values"));
    }
    Ok((result + rest).into())
}

fn lookup(mapping: Option<&Value>, key: &str) -> Outcome {
    let found = mapping.and_then(Dict::of).and_then(|mapping| mapping.get(&key.into()));
    found.ok_or_else(|| fail(format!("the format needs a mapping with the key `{key}`")))
}

fn printf_field(flags: &str, conversion: char, argument: Value) -> Result<String, Error> {
    check_widths(flags)?;
    let (conversion, argument) = match (conversion, value::to_float(&argument)) {
        ('s', _) => ('s', value::to_text(&argument)?.into()),
        ('r' | 'a', _) => ('s', value::to_repr(&argument)?.into()),
        ('d' | 'i' | 'u', Some(number)) if !argument.is_integer() => ('d', (number as i128).into()),
        ('u', _) => ('d', argument),
        _ => (conversion, argument),
    };
    format(FormatStyle::Printf, &format!("%{flags}{conversion}"), &[argument])
}

pub fn format_method(call: &Call<'_>) -> Outcome {
    let positional = call.positional_only();
    let ([text], _) = positional.bind_some(["self"])?;
    Fields { call, next: 0 }.fill(text.text()?, true).map(Value::from)
}

struct Fields<'a> {
    call: &'a Call<'a>,
    /// The argument that the next `{}` takes.
    next: usize,
}

impl Fields<'_> {
    /// A specification may hold fields of its own, but those may not.
    fn fill(&mut self, mut rest: &str, outermost: bool) -> Result<String, Error> {
        let unpaired = || fail("the format has a brace without its pair; double it to print it");
        let mut result = String::new();
        while let Some(start) = rest.find(['{', '}']) {
            let (before, field) = rest.split_at(start);
            result.push_str(before);
            if let Some(after) = field.strip_prefix("{{").or_else(|| field.strip_prefix("}}")) {
                result.extend(field.chars().next());
                rest = after;
                continue;
            }
            let mut depth = 0;
            let end = field.find(|it| {
                depth += i64::from(it == '{') - i64::from(it == '}');
                depth <= 0
            });
            let split = end.and_then(|end| field.get(1..end).zip(field.get(end + 1..)));
            let (field, after) =
                split.filter(|(it, _)| outermost || !it.contains('{')).ok_or_else(unpaired)?;
            result.push_str(&self.field(field)?);
            check_size(result.len())?;
            rest = after;
        }
        Ok(result + rest)
    }

    fn field(&mut self, field: &str) -> Result<String, Error> {
        let (field, specification) = field.split_once(':').unwrap_or((field, ""));
        let (path, conversion) = field.split_once('!').unwrap_or((field, ""));
        let argument = self.argument(path).filter(|it| !it.is_undefined());
        let argument =
            argument.ok_or_else(|| fail(format!("the format has no value for `{{{path}}}`")))?;
        let specification = self.fill(specification, false)?;
        check_widths(&specification)?;
        let argument = match conversion {
            "" if !specification.is_empty() => argument,
            "" | "s" => value::to_text(&argument)?.into(),
            "r" | "a" => value::to_repr(&argument)?.into(),
            _ => {
                return Err(fail(format!("the format has the unknown conversion `!{conversion}`")));
            }
        };
        format(FormatStyle::StrFormat, &format!("{{:{specification}}}"), &[argument])
    }

    /// `path` is like `0`, `user.name` or `ports[0]`.
    fn argument(&mut self, path: &str) -> Option<Value> {
        let mut keys = path.split(['.', '[']).map(|key| key.trim_end_matches(']'));
        let name = keys.next()?;
        let root = match name.parse::<usize>() {
            Ok(index) => self.call.after(1).get(index),
            Err(_) if name.is_empty() => {
                self.next += 1;
                self.call.positional.get(self.next)
            }
            Err(_) => self
                .call
                .keywords
                .iter()
                .find(|(key, _)| key.as_str() == Some(name))
                .map(|it| &it.1),
        };
        keys.try_fold(root?.clone(), |value, key| value.get_item(&value::key_of(key)).ok())
    }
}
