//! The lines of one section, and the edits of its options.

use super::syntax::split;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Section {
    pub name: String,
    /// The line that starts it, as it is written.
    pub heading: String,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    Option(Setting),
    /// More of the last option's value.
    Continuation(String),
    /// A comment, a blank line, an option without a value, or something that is not understood.
    Other(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setting {
    pub indent: String,
    pub key: String,
    pub value: String,
    /// The text after the indent, if respacing it could change its meaning.
    pub written: Option<String>,
    /// It is indented more deeply than an option before it.
    pub is_nested: bool,
}

impl Line {
    fn key(&self) -> Option<&str> {
        let is_flag = |text: &&str| {
            !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
        };
        match self {
            Self::Option(setting) => Some(&setting.key),
            Self::Other(text) => Some(text.trim()).filter(is_flag),
            Self::Continuation(_) => None,
        }
    }

    fn indent(&self) -> &str {
        match self {
            Self::Option(setting) => &setting.indent,
            Self::Other(text) | Self::Continuation(text) => {
                &text[..text.len() - text.trim_start().len()]
            }
        }
    }
}

/// Further lines of a value are indented, so that they are not read as options.
fn option_lines(indent: &str, key: &str, value: &str) -> Vec<Line> {
    let mut lines = value.trim_end_matches('\n').lines();
    let value = lines.next().unwrap_or_default().to_owned();
    let first = Setting { indent: indent.into(), key: key.into(), value, ..Setting::default() };
    let more = lines.map(|line| {
        let step = if line.starts_with([' ', '\t']) { "" } else { "  " };
        Line::Continuation(format!("{indent}{step}{line}").trim_end().to_owned())
    });
    std::iter::once(Line::Option(first)).chain(more).collect()
}

impl Section {
    pub fn new(name: &str, heading: &str) -> Self {
        Self { name: name.trim().to_owned(), heading: heading.to_owned(), lines: Vec::new() }
    }

    /// The lines that continue the option at `at`. With `nested`, the options below it do too.
    fn continuation(&self, at: usize, nested: bool) -> Vec<usize> {
        let depth = self.lines[at].indent().len();
        let is_below = |line: &Line| line.key().is_none() || nested && line.indent().len() > depth;
        let below = self.lines.iter().enumerate().skip(at + 1).take_while(|it| is_below(it.1));
        below.filter(|(_, line)| !matches!(line, Line::Other(_))).map(|(at, _)| at).collect()
    }

    /// Puts `new` in the place of an option. The options below it move out to its indent, as Python
    /// would take them for part of a value.
    fn replace(&mut self, at: usize, more: &[usize], new: Vec<Line>) {
        for &at in more.iter().rev() {
            self.lines.remove(at);
        }
        let indent = self.lines[at].indent().to_owned();
        for below in self.continuation(at, true) {
            if let Line::Option(setting) = &mut self.lines[below] {
                setting.indent.clone_from(&indent);
                setting.is_nested = false;
            }
        }
        self.lines.splice(at..=at, new);
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        for at in (0..self.lines.len()).rev() {
            if self.lines[at].key().is_some_and(|key| !keep(key)) {
                self.replace(at, &self.continuation(at, false), Vec::new());
            }
        }
    }

    /// Gives the option its value wherever it stands. False if that is nowhere.
    pub fn update(&mut self, key: &str, wanted: &str) -> bool {
        let places = (0..self.lines.len()).filter(|at| self.lines[*at].key() == Some(key));
        let places = Vec::from_iter(places);
        for &at in places.iter().rev() {
            let more = self.continuation(at, wanted.trim_end().contains('\n'));
            let first = match &self.lines[at] {
                Line::Option(setting) => setting.value.as_str(),
                _ => "",
            };
            let rest = more.iter().map(|at| match &self.lines[*at] {
                Line::Option(setting) => setting.written.as_deref().unwrap_or_default(),
                Line::Continuation(text) | Line::Other(text) => text,
            });
            let says = |line: &&str| !line.is_empty() && !line.starts_with(['#', ';']);
            let (head, tail) = wanted.split_once('\n').unwrap_or((wanted, ""));
            let is_right = first.trim() == head.trim()
                && rest.map(str::trim).eq(tail.lines().map(str::trim).filter(says));
            if !is_right {
                self.replace(at, &more, option_lines(self.lines[at].indent(), key, wanted));
            }
        }
        !places.is_empty()
    }

    /// A new option takes the place of a comment that shows it, if there is one.
    pub fn add(&mut self, key: &str, value: &str, separator: &str) {
        let shows_it = |at: &usize| {
            let Line::Other(text) = &self.lines[*at] else { return false };
            let shown = text.strip_prefix('#').map(|text| text.trim_start_matches('#'));
            shown.and_then(|text| split(text, separator)).is_some_and(|(own, _)| own == key)
                && self.continuation(*at, false).is_empty()
        };
        let comment = (0..self.lines.len()).find(shows_it);
        let place = comment.map_or(self.lines.len()..self.lines.len(), |at| at..at + 1);
        let (above, below) = self.lines.split_at(place.start);
        let is_outer = |line: &&Line| matches!(line, Line::Option(it) if !it.is_nested);
        let next = below.iter().find(|line| line.key().is_some());
        let indent = next.or(above.iter().rfind(is_outer)).map_or("", Line::indent).to_owned();
        self.lines.splice(place, option_lines(&indent, key, value));
    }
}
