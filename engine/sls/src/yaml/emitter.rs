//! Lays YAML out as Salt does, since any other layout would rewrite every file that it made.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use saltmarsh_model::{Map, Value};

use super::quoting::{self, Quotes};
use crate::json;

/// A longer key has to be introduced by `? `.
const MAX_SIMPLE_KEY: usize = 128;

pub struct Style {
    /// `None` uses flow style only for collections of scalars.
    pub flow: Option<bool>,
    pub indent: usize,
    pub width: usize,
    pub sort_keys: bool,
    pub allow_unicode: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
    /// Unlike Salt, it quotes what any reader might retype, and writes lines as a block.
    pub for_display: bool,
    /// Bytes are literals of [`crate::merging`].
    pub literals: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            flow: None,
            indent: 2,
            width: 80,
            sort_keys: true,
            allow_unicode: false,
            explicit_start: false,
            explicit_end: false,
            for_display: false,
            literals: false,
        }
    }
}

impl Style {
    pub fn with(mut self, options: &Map) -> Result<Self, String> {
        for (key, value) in options {
            match (key.as_str(), value) {
                (Some("default_flow_style"), Value::Null) => self.flow = None,
                (Some("default_flow_style"), _) => self.flow = Some(value.is_truthy()),
                (Some("sort_keys"), _) => self.sort_keys = value.is_truthy(),
                (Some("allow_unicode"), _) => self.allow_unicode = value.is_truthy(),
                (Some("explicit_start"), _) => self.explicit_start = value.is_truthy(),
                (Some("explicit_end"), _) => self.explicit_end = value.is_truthy(),
                (Some("indent"), Value::Int(width @ 2..=9)) => self.indent = *width as usize,
                (Some("width"), Value::Int(width)) => {
                    self.width = usize::try_from(*width).unwrap_or(usize::MAX);
                }
                (Some("indent" | "width"), _) => {
                    return Err(format!("the YAML option `{key}` cannot be {value:#}"));
                }
                _ => return Err(format!("the YAML option `{key}` is not supported")),
            }
        }
        Ok(self)
    }

    pub fn write(&self, value: &Value) -> String {
        let mut emitter =
            Emitter { style: self, out: String::new(), column: 0, spaced: true, in_margin: true };
        if self.explicit_start {
            emitter.word("---");
        }
        emitter.node(value, Place { margin: None, in_flow: false, role: Role::Item });
        emitter.out + if self.explicit_end { "\n..." } else { "" }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Item,
    Key,
    Value,
}

#[derive(Clone, Copy)]
struct Place {
    /// The enclosing collection's indentation.
    margin: Option<usize>,
    in_flow: bool,
    role: Role,
}

struct Emitter<'a> {
    style: &'a Style,
    out: String,
    column: usize,
    /// The next word needs no space before it.
    spaced: bool,
    /// This line has only indentation and dashes so far.
    in_margin: bool,
}

impl Emitter<'_> {
    fn node(&mut self, value: &Value, place: Place) {
        match value {
            Value::List(items) => {
                self.collection(items.iter().map(|item| (None, item)).collect(), false, place);
            }
            Value::Map(map) => {
                let entries = json::entries(map, self.style.sort_keys).into_iter();
                self.collection(
                    entries.map(|(key, item)| (Some(key), item)).collect(),
                    true,
                    place,
                );
            }
            Value::String(text) => self.string(text, place),
            Value::Bytes(text) if self.style.literals => self.word(&String::from_utf8_lossy(text)),
            Value::Bytes(bytes) => self.word(&format!("!!binary \"{}\"", STANDARD.encode(bytes))),
            Value::Null => self.word("null"),
            Value::Bool(flag) => self.word(&flag.to_string()),
            Value::Int(number) => self.word(&number.to_string()),
            Value::Float(_) => {
                let text = value.to_string().replace("inf", ".inf").replace("nan", ".nan");
                self.word(&if text.contains('.') { text } else { text.replace('e', ".0e") });
            }
        }
    }

    fn collection(&mut self, entries: Vec<(Option<&Value>, &Value)>, is_map: bool, place: Place) {
        let nested = |(_, item): &(_, &Value)| matches!(item, Value::List(_) | Value::Map(_));
        let in_flow = place.in_flow
            || entries.is_empty()
            || self.style.flow.unwrap_or_else(|| !entries.iter().any(nested));
        let margin = match place.margin {
            None if !in_flow => 0,
            Some(margin) if !in_flow && !is_map && place.role == Role::Value && !self.in_margin => {
                margin
            }
            outer => outer.unwrap_or(0) + self.style.indent,
        };
        let inner = |role| Place { margin: Some(margin), in_flow, role };
        if in_flow {
            self.word(if is_map { "{" } else { "[" });
            self.spaced = true;
        }
        for (index, (key, item)) in entries.into_iter().enumerate() {
            if in_flow && index > 0 {
                self.append(",");
            }
            if !in_flow || self.column > self.style.width {
                self.indent(margin);
            }
            match key {
                Some(key) => self.key(key, inner(Role::Key)),
                None if !in_flow => self.bullet("-"),
                None => {}
            }
            self.node(item, inner(if is_map { Role::Value } else { Role::Item }));
        }
        if in_flow {
            self.append(if is_map { "}" } else { "]" });
        }
    }

    fn key(&mut self, key: &Value, place: Place) {
        let text = key.as_str().unwrap_or_default();
        if text.len() <= MAX_SIMPLE_KEY && !text.contains('\n') {
            self.node(key, place);
            return self.append(":");
        }
        self.bullet("?");
        self.node(key, Place { role: Role::Item, ..place });
        if !place.in_flow || self.column > self.style.width {
            self.indent(place.margin.unwrap_or(0));
        }
        self.bullet(":");
    }

    fn string(&mut self, text: &str, place: Place) {
        let mut quotes = quoting::choose(text, place.in_flow, self.style.allow_unicode);
        let margin = place.margin.unwrap_or(0) + self.style.indent;
        if self.style.for_display {
            if place.role != Role::Key && quoting::fits_block(text) {
                return self.block(text, margin);
            }
            quotes = quoting::for_any_reader(text, quotes);
        }
        let mark = match quotes {
            Quotes::None => "",
            Quotes::Single => "'",
            Quotes::Double => "\"",
        };
        self.word(mark);
        let mut previous = None;
        let mut rest = text.chars().peekable();
        while let Some(character) = rest.next() {
            let next = rest.peek().copied();
            let folds = character == ' '
                && self.column > self.style.width
                && place.role != Role::Key
                && previous.is_some_and(|it| it != ' ')
                && next.is_some_and(|it| it != ' ' || quotes == Quotes::Double);
            if folds {
                self.indent(margin);
                self.append(if next == Some(' ') { "\\" } else { "" });
            } else if quotes == Quotes::Single && character == '\n' {
                self.out.push_str(if previous == Some('\n') { "\n" } else { "\n\n" });
                (self.column, self.spaced, self.in_margin) = (0, true, true);
                if next != Some('\n') {
                    self.indent(margin);
                }
            } else {
                self.character(character, quotes);
            }
            previous = Some(character);
        }
        self.append(mark);
    }

    fn block(&mut self, text: &str, margin: usize) {
        self.word(if text.ends_with('\n') { "|" } else { "|-" });
        for line in text.lines() {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n(' ', if line.is_empty() { 0 } else { margin }));
            self.append(line);
        }
    }

    fn character(&mut self, character: char, quotes: Quotes) {
        let escaped = match quotes {
            Quotes::Double => quoting::escape(character, self.style.allow_unicode),
            Quotes::Single if character == '\'' => Some("''".into()),
            _ => None,
        };
        self.append(escaped.as_deref().unwrap_or(character.encode_utf8(&mut [0; 4])));
    }

    fn indent(&mut self, margin: usize) {
        if !self.in_margin || self.column > margin || self.column == margin && !self.spaced {
            self.out.push('\n');
            self.column = 0;
        }
        self.out.extend(std::iter::repeat_n(' ', margin - self.column));
        (self.column, self.spaced, self.in_margin) = (margin, true, true);
    }

    fn bullet(&mut self, mark: &str) {
        let in_margin = self.in_margin;
        self.word(mark);
        self.in_margin = in_margin;
    }

    fn word(&mut self, text: &str) {
        if !self.spaced {
            self.append(" ");
        }
        self.append(text);
    }

    fn append(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
        (self.spaced, self.in_margin) = (false, false);
    }
}
