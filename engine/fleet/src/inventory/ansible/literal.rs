//! The values of an INI inventory, which Ansible reads as Python literals where it can.

use saltmarsh_model::{Map, Value};

const DEEPEST: usize = 32;

/// What is not a literal is text.
pub(super) fn parse(text: &str) -> Value {
    Parser { rest: text }.whole().unwrap_or_else(|| text.into())
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn whole(&mut self) -> Option<Value> {
        let mut items = vec![self.value(0)?];
        let mut is_tuple = false;
        while self.eat(',') {
            is_tuple = true;
            if !self.at_end() {
                items.push(self.value(0)?);
            }
        }
        self.at_end().then(|| if is_tuple { Some(items.into()) } else { items.pop() })?
    }

    fn at_end(&self) -> bool {
        matches!(self.rest.trim_start().chars().next(), None | Some('#'))
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.rest.trim_start().strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > DEEPEST {
            None
        } else if self.eat('[') {
            self.items(']', |parser| parser.value(depth + 1)).map(Value::from)
        } else if self.eat('(') {
            self.items(')', |parser| parser.value(depth + 1)).map(Value::from)
        } else if self.eat('{') {
            let entries = self.items('}', |parser| {
                let key = parser.value(depth + 1).filter(|_| parser.eat(':'))?;
                Some((key, parser.value(depth + 1)?))
            });
            entries.map(|entries| Map::from_iter(entries).into())
        } else if let Some(quote) = ['"', '\''].into_iter().find(|quote| self.eat(*quote)) {
            self.text(quote).map(Value::from)
        } else {
            self.word()
        }
    }

    fn items<T>(&mut self, close: char, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(',') {
                return self.eat(close).then_some(items);
            }
        }
        Some(items)
    }

    fn text(&mut self, quote: char) -> Option<String> {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        loop {
            match characters.next()? {
                '\\' => match characters.next()? {
                    'n' => text.push('\n'),
                    'r' => text.push('\r'),
                    't' => text.push('\t'),
                    plain @ ('\\' | '"' | '\'') => text.push(plain),
                    other => text.extend(['\\', other]),
                },
                end if end == quote => break,
                other => text.push(other),
            }
        }
        self.rest = characters.as_str();
        Some(text)
    }

    fn word(&mut self) -> Option<Value> {
        let rest = self.rest.trim_start();
        let end = rest.find(|it: char| it.is_whitespace() || ",:)]}#".contains(it));
        let (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        self.rest = rest;
        match word {
            "True" => Some(true.into()),
            "False" => Some(false.into()),
            "None" => Some(Value::Null),
            _ => number(word),
        }
    }
}

fn number(word: &str) -> Option<Value> {
    let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    let sign = if word.starts_with('-') { -1 } else { 1 };
    let digits = unsigned.replace('_', "").to_lowercase();
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = digits.strip_prefix(prefix) {
            return Some((sign * i128::from(u64::from_str_radix(digits, radix).ok()?)).into());
        }
    }
    if digits.contains(['.', 'e']) {
        return word.replace('_', "").parse::<f64>().ok().map(Value::from);
    }
    // Python refuses leading zeros, so `0644` stays text.
    let whole = digits.parse::<i128>().ok().filter(|it| *it == 0 || !digits.starts_with('0'))?;
    Some((sign * whole).into())
}
