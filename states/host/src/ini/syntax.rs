//! INI files, with their comments.

#[derive(Clone, Debug, PartialEq)]
pub struct Ini {
    separator: String,
    /// The first has no name, and holds what comes before any heading.
    sections: Vec<Section>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Section {
    name: String,
    lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq)]
enum Line {
    /// Its value takes in the more deeply indented lines that follow.
    Option { key: String, value: String },
    /// A comment, a blank line, or something that is kept without being understood.
    Other(String),
}

impl Ini {
    pub fn parse(text: &str, separator: &str) -> Self {
        let separator = if separator.trim().is_empty() { " " } else { separator.trim() };
        let (mut sections, mut section) = (Vec::new(), Section::default());
        let mut option_indent = 0;
        for line in text.lines() {
            let (bare, indent) = (line.trim(), line.len() - line.trim_start().len());
            if let Some(name) = bare.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                let next = Section { name: name.to_owned(), lines: Vec::new() };
                sections.push(std::mem::replace(&mut section, next));
                continue;
            }
            let is_remark = bare.is_empty() || bare.starts_with(['#', ';']);
            match (section.lines.last_mut(), split(line, separator)) {
                (Some(Line::Option { value, .. }), _) if !is_remark && indent > option_indent => {
                    value.extend(["\n", line]);
                }
                (_, Some((key, value))) if !is_remark => {
                    option_indent = indent;
                    section.lines.push(Line::Option { key: key.into(), value: value.into() });
                }
                (None, _) if bare.is_empty() => {}
                _ => section.lines.push(Line::Other(line.to_owned())),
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
                text.extend([if text.is_empty() { "[" } else { "\n[" }, &section.name, "]\n"]);
            }
            for line in &section.lines {
                match line {
                    Line::Option { key, value } => {
                        text.extend([key, padding, &self.separator, padding, value, "\n"]);
                    }
                    Line::Other(other) => text.extend([other, "\n"]),
                }
            }
        }
        text
    }

    pub fn add_section(&mut self, name: &str) {
        if self.named(name).next().is_none() {
            self.sections.push(Section { name: name.to_owned(), lines: Vec::new() });
        }
    }

    pub fn retain_sections(&mut self, keep: impl Fn(&str) -> bool) {
        self.sections.retain(|section| section.name.is_empty() || keep(&section.name));
    }

    pub fn retain_options(&mut self, section: &str, keep: impl Fn(&str) -> bool) {
        for section in self.named(section) {
            section.lines.retain(|line| !matches!(line, Line::Option { key, .. } if !keep(key)));
        }
    }

    /// A new option takes the place of a comment that shows it, if there is one.
    pub fn set(&mut self, section: &str, key: &str, wanted: &str) {
        self.add_section(section);
        let mut found = false;
        for line in self.named(section).flat_map(|section| &mut section.lines) {
            if let Line::Option { key: own, value } = line
                && own == key
            {
                found = true;
                if value.trim() != wanted.trim() {
                    wanted.clone_into(value);
                }
            }
        }
        let separator = self.separator.clone();
        let Some(section) = self.named(section).next().filter(|_| !found) else { return };
        let shows_it = |line: &&mut Line| match line {
            Line::Other(text) if text.starts_with('#') => {
                split(text.trim_start_matches('#'), &separator).is_some_and(|(own, _)| own == key)
            }
            _ => false,
        };
        let option = Line::Option { key: key.to_owned(), value: wanted.to_owned() };
        match section.lines.iter_mut().find(shows_it) {
            Some(comment) => *comment = option,
            None => section.lines.push(option),
        }
    }

    fn named(&mut self, name: &str) -> impl Iterator<Item = &mut Section> {
        self.sections.iter_mut().filter(move |section| section.name == name)
    }
}

fn split<'a>(line: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let (key, value) = line.trim_start().split_once(separator)?;
    Some((key.trim_end(), value.trim_start())).filter(|(key, _)| !key.is_empty())
}
