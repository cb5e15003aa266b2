//! Values print as Python prints them, since that text ends up in users' files.

use std::fmt::{self, Display, Formatter, Write};

use super::Value;

/// Python's `str()`. The alternate form, `{:#}`, is `repr()`.
impl Display for Value {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("None"),
            Self::Bool(flag) => out.write_str(if *flag { "True" } else { "False" }),
            Self::Int(number) => write!(out, "{number}"),
            Self::Float(number) => write_float(*number, out),
            Self::String(text) if out.alternate() => write_quoted(text, out),
            Self::String(text) => out.write_str(text),
            Self::Bytes(bytes) => write!(out, "b'{}'", bytes.escape_ascii()),
            Self::List(items) => {
                out.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(out, "{}{item:#}", if index == 0 { "" } else { ", " })?;
                }
                out.write_char(']')
            }
            Self::Map(map) => {
                out.write_char('{')?;
                for (index, (key, value)) in map.iter().enumerate() {
                    write!(out, "{}{key:#}: {value:#}", if index == 0 { "" } else { ", " })?;
                }
                out.write_char('}')
            }
        }
    }
}

fn write_float(number: f64, out: &mut Formatter<'_>) -> fmt::Result {
    // Rust switches to an exponent at the same magnitudes, but neither signs nor pads it.
    let text = format!("{number:?}").to_lowercase();
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => write!(out, "{digits}e{exponent:+03}"),
        _ => out.write_str(&text),
    }
}

fn write_quoted(text: &str, out: &mut Formatter<'_>) -> fmt::Result {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.write_char(quote)?;
    for character in text.chars() {
        match character {
            '\n' => out.write_str("\\n")?,
            '\r' => out.write_str("\\r")?,
            '\t' => out.write_str("\\t")?,
            '\\' => out.write_str("\\\\")?,
            _ if character == quote => write!(out, "\\{quote}")?,
            _ if character.is_control() || character == '\u{a0}' => {
                write!(out, "\\x{:02x}", u32::from(character))?;
            }
            _ => out.write_char(character)?,
        }
    }
    out.write_char(quote)
}

#[cfg(test)]
mod tests {
    use crate::{Map, Value};

    #[test]
    fn prints_like_python() {
        let items: Vec<Value> =
            vec![Value::Null, true.into(), 1e16.into(), 1e-5.into(), 2.0.into(), "it's\n".into()];
        let map = Value::from(Map::new().with(1, items));
        assert_eq!(map.to_string(), r#"{1: [None, True, 1e+16, 1e-05, 2.0, "it's\n"]}"#);
    }
}
