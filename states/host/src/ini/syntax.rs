//! INI files, with their comments.
//!
//! Dialects disagree on a line that is indented below an option: for Python it continues the
//! value, and for Samba it is the next option. It counts as an option if it looks like one, and
//! keeps its text, so that neither reader sees a change.

use super::section::{Line, Section, Setting};

#[derive(Clone, Debug, PartialEq)]
pub struct Ini {
    separator: String,
    /// The first has no name, and holds what comes before any heading.
    sections: Vec<Section>,
}

/// The section that `line` starts. A comment may follow the brackets.
pub fn heading(line: &str) -> Option<&str> {
    let rest = line.trim().strip_prefix('[')?;
    let ends_here = |at: &usize| rest[at + 1..].trim_start().starts_with(['#', ';']);
    let mut brackets = rest.match_indices(']').map(|(at, _)| at);
    Some(rest[..brackets.find(ends_here).or(rest.rfind(']'))?].trim())
}

pub fn split<'a>(line: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let (key, value) = match separator {
        " " => line.trim_start().split_once([' ', '\t'])?,
        _ => line.trim_start().split_once(separator)?,
    };
    Some((key.trim_end(), value.trim_start())).filter(|(key, _)| !key.is_empty())
}

/// Whether it is surely a key and its value, and not text such as `a>=1` or a URL.
fn is_plain((key, value): (&str, &str), signs: &str) -> bool {
    key.chars().all(|c| c.is_alphanumeric() || signs.contains(c)) && !value.starts_with('=')
}

impl Ini {
    pub fn parse(text: &str, separator: &str) -> Self {
        let separator = if separator.trim().is_empty() { " " } else { separator.trim() };
        let (mut sections, mut section) = (Vec::new(), Section::default());
        // The indent of the last option that is not below another, and of the very last.
        let (mut outer, mut inner) = (None::<usize>, None::<usize>);
        let (mut is_list, mut is_escaped, mut indents_options) = (false, false, false);
        for line in text.split_terminator('\n') {
            let (bare, depth) = (line.trim(), line.len() - line.trim_start().len());
            if bare.is_empty() || bare.starts_with(['#', ';']) {
                if !bare.is_empty() || !section.lines.is_empty() {
                    section.lines.push(Line::Other(line.to_owned()));
                }
                is_escaped &= !bare.is_empty();
                continue;
            }
            let follows_escape = std::mem::replace(&mut is_escaped, bare.ends_with('\\'));
            let is_deeper = inner.is_some_and(|inner| depth > inner);
            let is_item = is_deeper && (follows_escape || is_list && !indents_options);
            let is_nested = outer.is_some_and(|outer| depth > outer);
            let is_data = |name: &str| is_nested && name.contains(',');
            if let Some(name) = heading(line).filter(|name| !is_item && !is_data(name)) {
                let next = Section::new(name, line);
                sections.push(std::mem::replace(&mut section, next));
                (outer, inner) = (None, None);
                continue;
            }
            let pair = split(line, separator);
            let is_option = pair.is_some_and(|pair| is_plain(pair, " _-.:*[]"));
            if is_item || !is_option && (is_deeper || follows_escape && inner.is_some()) {
                section.lines.push(Line::Continuation(line.to_owned()));
                is_list = true;
            } else if let Some((key, value)) = pair {
                let is_doubtful = is_nested || follows_escape || !is_plain((key, value), " _-.");
                section.lines.push(Line::Option(Setting {
                    indent: line[..depth].to_owned(),
                    key: key.to_owned(),
                    value: value.to_owned(),
                    written: is_doubtful.then(|| line[depth..].to_owned()),
                    is_nested,
                }));
                (outer, inner) = (if is_nested { outer } else { Some(depth) }, Some(depth));
                is_list = value.trim().is_empty();
                indents_options |= depth > 0;
            } else {
                section.lines.push(Line::Other(line.to_owned()));
                (outer, inner) = (outer.filter(|_| is_nested), None);
            }
        }
        sections.push(section);
        let is_blank =
            |line: &mut Line| matches!(line, Line::Other(text) if text.trim().is_empty());
        for section in &mut sections {
            while section.lines.pop_if(is_blank).is_some() {}
        }
        Self { separator: separator.to_owned(), sections }
    }

    pub fn write(&self, no_spaces: bool) -> String {
        let padding = if no_spaces || self.separator == " " { "" } else { " " };
        let mut text = String::new();
        for (at, section) in self.sections.iter().enumerate() {
            if at > 0 {
                // For Python an indented heading may be part of a value, and so would a gap.
                let has_gap = !text.is_empty() && section.heading.starts_with('[');
                text.extend([if has_gap { "\n" } else { "" }, &section.heading, "\n"]);
            }
            for line in &section.lines {
                match line {
                    Line::Option(Setting { indent, written: Some(written), .. }) => {
                        text.extend([indent, written, "\n"]);
                    }
                    Line::Option(Setting { indent, key, value, .. }) => {
                        text.extend([indent, key, padding, &self.separator, padding, value, "\n"]);
                    }
                    Line::Continuation(other) | Line::Other(other) => text.extend([other, "\n"]),
                }
            }
        }
        text
    }

    pub fn add_section(&mut self, name: &str) {
        if self.named(name).next().is_none() {
            self.sections.push(Section::new(name, &format!("[{name}]")));
        }
    }

    pub fn retain_sections(&mut self, keep: impl Fn(&str) -> bool) {
        self.sections.retain(|section| section.heading.is_empty() || keep(&section.name));
    }

    pub fn retain_options(&mut self, section: &str, keep: impl Fn(&str) -> bool) {
        self.named(section).for_each(|section| section.retain(&keep));
    }

    pub fn set(&mut self, section: &str, key: &str, wanted: &str) {
        self.add_section(section);
        let (separator, key) = (self.separator.clone(), key.trim());
        let found = self.named(section).fold(false, |found, it| it.update(key, wanted) | found);
        if let Some(section) = self.named(section).next().filter(|_| !found) {
            section.add(key, wanted, &separator);
        }
    }

    fn named(&mut self, name: &str) -> impl Iterator<Item = &mut Section> {
        self.sections.iter_mut().filter(move |section| section.name == name.trim())
    }
}
