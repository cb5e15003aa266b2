//! A state's `changes`, for people.

use saltmarsh_model::{Map, Value};

use super::{Style, Text, as_left};

/// A longer output is cut in the middle. JSON has all that the host kept.
const OUTPUT_LINES: usize = 40;

const NEW_FILE: &str = "New file";

/// Whether they show lines of a file.
pub fn has_diff(changes: &Map) -> bool {
    let text = |key| changes.field(key).and_then(Value::as_str);
    text("diff").is_some_and(|diff| diff.contains("@@"))
        || text("contents").is_some()
        || changes.values().filter_map(Value::as_map).any(has_diff)
}

pub fn write(text: &mut Text, changes: &Map, indent: usize) {
    let margin = " ".repeat(indent);
    let has_contents = changes.field("diff").and(changes.field("contents")).is_some();
    for (key, value) in changes {
        let key = key.to_string();
        match (key.as_str(), value) {
            ("pid", _) | ("retcode", Value::Int(0)) => {}
            ("stdout" | "stderr", _) if !value.is_truthy() => {}
            ("stdout" | "stderr", Value::String(output)) => {
                write_text(text, &key, &as_left(output), indent);
            }
            ("diff", _) if value.as_str() == Some(NEW_FILE) && has_contents => {}
            ("contents", _) if has_contents => write_contents(text, NEW_FILE, value, &margin),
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
            (_, Value::List(items)) => {
                let items: Vec<String> = items.iter().map(Value::to_string).collect();
                text.plain(&margin).plain(&key).plain(": ").plain(&items.join(", ")).end_line();
            }
            _ => write_text(text, &key, &value.to_string(), indent),
        }
    }
}

fn write_text(text: &mut Text, key: &str, value: &str, indent: usize) {
    text.plain(&" ".repeat(indent)).plain(key);
    match value.contains('\n') {
        true => text.plain(":").end_line().block(indent + 2, Style::Plain, &shorten(value)),
        false => text.plain(": ").plain(&shorten(value)).end_line(),
    };
}

/// What a state is to write, where its changes are known only after another.
pub fn write_intent(text: &mut Text, changes: &Map, indent: usize) {
    let margin = " ".repeat(indent);
    for (key, value) in changes {
        if key.as_str() == Some("contents") {
            write_contents(text, "The file to write", value, &margin);
        } else if let Some(contents) = value.as_map().and_then(|file| file.field("contents")) {
            write_contents(text, &key.to_string(), contents, &margin);
        }
    }
}

/// A whole file, as a diff against nothing.
fn write_contents(text: &mut Text, name: &str, contents: &Value, margin: &str) {
    let hidden = contents.as_map().and_then(|it| it.field("hidden"));
    let (style, heading) = match (hidden, contents.as_str()) {
        (Some(why), _) => (Style::Wait, format!("{name}; its contents are hidden, as {why}")),
        (_, Some("")) => (Style::Plain, format!("{name}, empty")),
        _ => (Style::Plain, format!("{name}:")),
    };
    text.plain(margin).put(style, &heading).end_line();
    for line in contents.as_str().unwrap_or_default().split_terminator('\n') {
        text.plain(margin).put(Style::Added, &format!("+{line}")).end_line();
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
