use minijinja::value::ValueKind;

use super::sorting::attribute_of;
use crate::jinja::call::{Call, Function, Outcome, fail};
use crate::jinja::value::{self, List, Value};

pub const FILTERS: &[(&str, Function)] = &[
    ("int", int),
    ("float", float),
    ("round", round),
    ("sum", sum),
    ("avg", average),
    ("to_num", to_number),
    ("str_to_num", to_number),
    ("to_bool", |call| Ok(to_bool(&call.subject()?.value()).into())),
    ("is_hex", |call| Ok(parse_integer(&call.subject()?.printed()?, 16).is_some().into())),
    ("filesizeformat", file_size),
    ("human_to_bytes", human_to_bytes),
];

fn whole(number: i128) -> Value {
    value::from_data(&number.into())
}

fn parse_integer(text: &str, base: u32) -> Option<i128> {
    let text = text.trim().replace('_', "").to_lowercase();
    let (sign, text) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let prefixes = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter();
    let mut prefixes = prefixes.filter(|(_, implied)| base == *implied || base == 0);
    let prefixed = prefixes.find_map(|(prefix, base)| Some((text.strip_prefix(prefix)?, base)));
    let (digits, base) = prefixed.unwrap_or((text, if base == 0 { 10 } else { base }));
    (2..=36).contains(&base).then(|| i128::from_str_radix(&format!("{sign}{digits}"), base).ok())?
}

fn parse_float(value: &Value) -> Option<f64> {
    value::to_float(value).or_else(|| value.as_str()?.trim().replace('_', "").parse().ok())
}

fn int(call: &Call<'_>) -> Outcome {
    let [subject, default, base] = call.bind(["value", "default?", "base?"])?;
    let (subject, base) = (subject.value(), base.size_or(10)? as u32);
    if subject.is_integer() {
        return Ok(subject);
    }
    let exact = subject.as_str().and_then(|text| parse_integer(text, base));
    let cut = || parse_float(&subject).filter(|it| it.is_finite()).map(|it| it as i128);
    Ok(exact.or_else(cut).map_or_else(|| default.or(0), whole))
}

fn float(call: &Call<'_>) -> Outcome {
    let [subject, default] = call.bind(["value", "default?"])?;
    Ok(parse_float(&subject.value()).map_or_else(|| default.or(0.0), Value::from))
}

fn to_number(call: &Call<'_>) -> Outcome {
    let subject = call.subject()?.value();
    let Some(text) = subject.as_str() else { return int(call) };
    let number =
        parse_integer(text, 10).map(whole).or_else(|| parse_float(&subject).map(Value::from));
    Ok(number.unwrap_or(subject))
}

fn round(call: &Call<'_>) -> Outcome {
    let [subject, precision, method] = call.bind(["value", "precision?", "method?"])?;
    let (number, precision) = (subject.number()?, precision.integer_or(0)?.clamp(-300, 300));
    let scale = 10_f64.powi(precision as i32);
    Ok(match (method.text_or("common")?, usize::try_from(precision)) {
        ("common", Ok(_)) if subject.value().is_integer() => subject.value(),
        // Printing rounds the exact value, as Python does; scaling it first would not.
        ("common", Ok(places)) => format!("{number:.places$}").parse().unwrap_or(number).into(),
        ("common", _) if subject.value().is_integer() => {
            whole(((number * scale).round_ties_even() / scale).round() as i128)
        }
        ("common", _) => ((number * scale).round_ties_even() / scale).into(),
        ("ceil", _) => ((number * scale).ceil() / scale).into(),
        ("floor", _) => ((number * scale).floor() / scale).into(),
        _ => return Err(method.invalid("must be common, ceil or floor")),
    })
}

fn add(total: Value, item: Value) -> Outcome {
    let integer = |it: &Value| it.is_integer().then(|| i128::try_from(it.clone()).ok()).flatten();
    let exact =
        |it: &Value| integer(it).or_else(|| bool::try_from(it.clone()).ok().map(i128::from));
    if let Some(sum) = exact(&total).zip(exact(&item)).and_then(|(a, b)| a.checked_add(b)) {
        Ok(whole(sum))
    } else if let Some((a, b)) = value::to_float(&total).zip(value::to_float(&item)) {
        Ok((a + b).into())
    } else if let Some(list) = List::of(&total).filter(|_| value::is_list(&item)) {
        value::items(&item)?.iter().try_for_each(|it| list.push(it)).map(|()| total.clone())
    } else {
        Err(fail(format!("cannot add {} to {}", value::describe(&item), value::describe(&total))))
    }
}

fn sum(call: &Call<'_>) -> Outcome {
    let [items, attribute, start] = call.bind(["iterable", "attribute?", "start?"])?;
    let start =
        if value::is_list(&start.value()) { List::build(start.items()?)? } else { start.or(0) };
    items.items()?.iter().try_fold(start, |total, item| add(total, attribute_of(item, attribute)?))
}

fn average(call: &Call<'_>) -> Outcome {
    let subject = call.subject()?;
    if !value::is_sequence(&subject.value()) {
        return float(call);
    }
    let total = value::to_float(&sum(call)?).unwrap_or_default();
    match subject.items()?.len() {
        0 => Err(subject.invalid("is empty")),
        count => Ok((total / count as f64).into()),
    }
}

fn to_bool(value: &Value) -> bool {
    match value.kind() {
        ValueKind::String => {
            matches!(value.to_string().to_lowercase().as_str(), "yes" | "1" | "true")
        }
        ValueKind::Number => value.is_integer() && *value > Value::from(0),
        _ => value.is_true() && !value.is_tuple(),
    }
}

fn file_size(call: &Call<'_>) -> Outcome {
    let [size, binary] = call.bind(["value", "binary?"])?;
    let bytes = parse_float(&size.value()).ok_or_else(|| size.expected("a number"))?;
    Ok(minijinja_contrib::filters::filesizeformat(bytes, Some(binary.flag())).into())
}

fn human_to_bytes(call: &Call<'_>) -> Outcome {
    let [size, default_unit, metric] = call.bind(["size", "default_unit?", "handle_metric?"])?;
    let text = size.printed()?.trim().to_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit =
        if unit.is_empty() { default_unit.text_or("B")?.to_uppercase() } else { unit.to_owned() };
    let power = unit.chars().next().and_then(|letter| "BKMGTPEZY".find(letter));
    let base: f64 = if metric.flag() && !unit.contains('I') { 1000.0 } else { 1024.0 };
    let bytes =
        number.trim().parse::<f64>().ok().zip(power).map(|(n, power)| n * base.powi(power as i32));
    Ok(whole(bytes.unwrap_or(0.0) as i128))
}
