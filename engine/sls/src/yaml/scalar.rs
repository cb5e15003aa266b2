//! What an unquoted or tagged scalar means.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use saltmarsh_model::Value;

/// `None` if the scalar is just text. Dates are, as in Salt.
pub fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(false.into())
        }
        ".nan" | ".NaN" | ".NAN" => Some(f64::NAN.into()),
        _ if text.starts_with(|first| matches!(first, '0'..='9' | '-' | '+' | '.')) => {
            integer(text).map(Value::Int).or_else(|| float(text).map(Value::Float))
        }
        _ => None,
    }
}

/// `tag` is the part after `!!`.
pub fn resolve_tagged(tag: &str, text: &str) -> Result<Value, String> {
    let value = match tag {
        "str" | "timestamp" | "python/unicode" => Some(text.into()),
        "null" => Some(Value::Null),
        "bool" => resolve(&text.to_lowercase()).filter(|value| value.as_bool().is_some()),
        "int" => integer(text).or_else(|| text.parse().ok()).map(Value::Int),
        "float" => float(text).or_else(|| text.parse().ok()).map(Value::Float),
        "binary" => {
            let digits = text.replace(|it: char| it.is_whitespace() || it == '=', "");
            STANDARD_NO_PAD.decode(digits).ok().map(Value::Bytes)
        }
        _ => return Err(format!("the tag `!!{tag}` is not supported")),
    };
    value.ok_or_else(|| format!("this is not a valid `!!{tag}`"))
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn only_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|digit| digit == '_' || digit.is_digit(radix))
}

fn digits(text: &str, radix: u32) -> Option<i128> {
    only_digits(text, radix).then(|| i128::from_str_radix(&text.replace('_', ""), radix).ok())?
}

fn integer(text: &str) -> Option<i128> {
    let (negative, body) = split_sign(text);
    let magnitude = if let Some(rest) = body.strip_prefix("0x") {
        digits(rest, 16)?
    } else if let Some(rest) = body.strip_prefix("0b") {
        digits(rest, 2)?
    } else if body.starts_with('0') {
        // Salt drops leading zeros so that 0644 stays 644, but overlooks those after a sign.
        let octal = digits(body, 8)?;
        if body.len() == text.len() { digits(body, 10)? } else { octal }
    } else {
        base_sixty(body)?
    };
    Some(if negative { -magnitude } else { magnitude })
}

/// A decimal number, or several joined by colons as in `1:30`.
fn base_sixty(text: &str) -> Option<i128> {
    let mut parts = text.split(':');
    let first = parts.next().filter(|part| part.starts_with(|it: char| it.is_ascii_digit()))?;
    parts.try_fold(digits(first, 10)?, |total, part| {
        let part = digits(part, 10).filter(|it| *it < 60 && part.len() <= 2 && !part.contains('_'));
        total.checked_mul(60)?.checked_add(part?)
    })
}

fn float(text: &str) -> Option<f64> {
    let (negative, body) = split_sign(text);
    let (whole, rest) = body.split_once('.')?;
    let magnitude = if whole.is_empty() && matches!(rest, "inf" | "Inf" | "INF") {
        f64::INFINITY
    } else if whole.contains(':') {
        let fraction = only_digits(rest, 10).then(|| format!("0.{}", rest.replace('_', "")))?;
        base_sixty(whole)? as f64 + fraction.parse::<f64>().ok()?
    } else {
        let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
        let lead = if whole.is_empty() && body.len() == text.len() { fraction } else { whole };
        let valid = lead.starts_with(|it: char| it.is_ascii_digit())
            && only_digits(whole, 10)
            && only_digits(fraction, 10)
            && exponent.starts_with(['-', '+']);
        valid.then(|| body.replace('_', "").parse().ok())??
    };
    Some(if negative { -magnitude } else { magnitude })
}
