//! The scalars of another program's file that must be written back as they were read.

use saltmarsh_model::Value;

use super::{Node, Style, parse, quoting, scalar};
use crate::merging::literal;

/// `None` if every reader takes the emitter's spelling as it takes this one. `tag` follows `!!`.
pub fn of(text: &str, is_plain: bool, tag: Option<&str>) -> Option<Value> {
    match tag {
        Some(tag) if tag != "str" => {
            Some(literal(&format!("!!{tag} {}", quoting::double_quoted(text, false))))
        }
        None if is_plain => {
            let is_respelled =
                |value: Value| !value.is_null() && Style::default().write(&value) != text;
            (quoting::is_date(text) || scalar::resolve(text).is_some_and(is_respelled))
                .then(|| literal(text))
        }
        _ => needs_quotes_elsewhere(text).then(|| literal(&quoting::single_quoted(text))),
    }
}

/// Text for Salt even without quotes, but a number or a boolean for other readers: `1e3`, `y`.
fn needs_quotes_elsewhere(text: &str) -> bool {
    let digits = text.trim_start_matches(['-', '+']).replace('_', "");
    let is_number = digits.starts_with(|c: char| c == '.' || c.is_ascii_digit())
        && (digits.parse::<f64>().is_ok()
            || digits.strip_prefix("0o").is_some_and(|it| it.chars().all(|c| c.is_digit(8))));
    scalar::resolve(text).is_none() && (is_number || matches!(text, "y" | "Y" | "n" | "N"))
}

/// As YAML 1.1 reads it. Only in a state file is `0644` a decimal number.
pub fn meaning(text: &str) -> Value {
    let octal =
        text.strip_prefix('0').and_then(|it| i128::from_str_radix(&it.replace('_', ""), 8).ok());
    octal.map(Value::Int).or_else(|| parse(text).map(Node::into_value).ok()).unwrap_or_default()
}
