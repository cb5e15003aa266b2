//! A state's `changes`, for people.

use saltmarsh_model::{Map, Value};

use super::{Style, Text};

/// A longer output is cut in the middle. JSON has all that the host kept.
const OUTPUT_LINES: usize = 40;

pub fn write(text: &mut Text, changes: &Map, indent: usize) {
    let margin = " ".repeat(indent);
    for (key, value) in changes {
        let key = key.to_string();
        match (key.as_str(), value) {
            ("pid", _) | ("retcode", Value::Int(0)) => {}
            ("stdout" | "stderr", _) if !value.is_truthy() => {}
            ("diff", Value::String(diff)) => write_diff(text, diff, &margin),
            (_, Value::Map(pair)) if is_transition(pair) => {
                let side =
                    |name| pair.field(name).filter(|side| !side.is_null()).map(Value::to_string);
                let side = |name| {
                    side(name).filter(|side| !side.is_empty()).unwrap_or_else(|| "(none)".into())
                };
                text.plain(&margin).plain(&key).plain(": ").put(Style::Removed, &side("old"));
                text.plain(" → ").put(Style::Added, &side("new")).end_line();
            }
            (_, Value::Map(inner)) => {
                text.plain(&margin).plain(&key).plain(":").end_line();
                write(text, inner, indent + 2);
            }
            (_, Value::String(lines)) if lines.contains('\n') => {
                text.plain(&margin).plain(&key).plain(":").end_line();
                text.block(indent + 2, Style::Plain, &shorten(lines));
            }
            (_, Value::List(items)) => {
                let items: Vec<String> = items.iter().map(Value::to_string).collect();
                text.plain(&margin).plain(&key).plain(": ").plain(&items.join(", ")).end_line();
            }
            _ => drop(
                text.plain(&margin)
                    .plain(&key)
                    .plain(": ")
                    .plain(&shorten(&value.to_string()))
                    .end_line(),
            ),
        }
    }
}

fn is_transition(pair: &Map) -> bool {
    pair.len() == 2 && pair.field("old").is_some() && pair.field("new").is_some()
}

fn write_diff(text: &mut Text, diff: &str, margin: &str) {
    // The lines before the first hunk only repeat the file's name.
    let hunks =
        diff.find("\n@@").filter(|_| diff.starts_with("---")).map_or(diff, |at| &diff[at + 1..]);
    for line in hunks.split_terminator('\n') {
        let style = match line.chars().next() {
            Some('+') => Style::Added,
            Some('-') => Style::Removed,
            Some('@') => Style::Wait,
            _ => Style::Plain,
        };
        text.plain(margin).put(style, line).end_line();
    }
}

fn shorten(output: &str) -> String {
    let clip = |line: &str| console::truncate_str(line, 1000, "…").into_owned();
    let mut lines: Vec<String> = output.lines().map(clip).collect();
    if let Some(excess @ 2..) = lines.len().checked_sub(OUTPUT_LINES) {
        let start = OUTPUT_LINES / 4;
        lines.splice(start..start + excess, [format!("[{excess} more lines]")]);
    }
    lines.join("\n")
}
