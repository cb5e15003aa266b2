//! Styled text. Whatever is put in is made harmless to a terminal, so no caller can forget to.

use std::borrow::Cow;
use std::fmt::Write;

use anstyle::AnsiColor;
use saltmarsh_model::Status;
use saltmarsh_secrets::Secrets;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Style {
    Plain,
    Strong,
    Faint,
    Good,
    Change,
    Bad,
    Added,
    Removed,
    Wait,
}

impl Style {
    pub fn of(status: Status) -> Self {
        match status {
            Status::Unchanged | Status::Skipped | Status::Dormant => Self::Faint,
            Status::Changed | Status::WouldChange => Self::Change,
            Status::Undecided | Status::Blocked | Status::NotRun | Status::Abandoned => Self::Wait,
            Status::Failed
            | Status::TimedOut
            | Status::Cancelled
            | Status::Unknown
            | Status::Drifted => Self::Bad,
        }
    }

    fn ansi(self) -> anstyle::Style {
        match self {
            Self::Plain => anstyle::Style::new(),
            Self::Strong => anstyle::Style::new().bold(),
            Self::Faint => anstyle::Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default().bold(),
            Self::Change => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default().bold(),
            Self::Added => AnsiColor::Green.on_default(),
            Self::Removed => AnsiColor::Red.on_default(),
            Self::Wait => AnsiColor::Cyan.on_default(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text {
    pieces: Vec<(Style, String)>,
    is_redacted: bool,
}

impl Text {
    /// Adds to the current line; even a newline in `text` is escaped.
    pub fn put(&mut self, style: Style, text: &str) -> &mut Self {
        self.pieces.push((style, harmless(text).into_owned()));
        self
    }

    pub fn plain(&mut self, text: &str) -> &mut Self {
        self.put(Style::Plain, text)
    }

    pub fn end_line(&mut self) -> &mut Self {
        self.pieces.push((Style::Plain, "\n".into()));
        self
    }

    /// Adds each line of `text`, indented.
    pub fn block(&mut self, indent: usize, style: Style, text: &str) -> &mut Self {
        for line in text.lines() {
            self.plain(&" ".repeat(indent)).put(style, line).end_line();
        }
        self
    }

    pub fn append(&mut self, other: &Self) -> &mut Self {
        self.pieces.extend_from_slice(&other.pieces);
        self
    }

    /// Says that the data in it is redacted, so that counts, hosts and our own words stay whole.
    pub fn already_redacted(&mut self) -> &mut Self {
        self.is_redacted = true;
        self
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = &[(Style, String)]> {
        let lines = self.pieces.split_inclusive(|(_, piece)| piece == "\n");
        lines.map(|line| {
            line.split_last().filter(|(last, _)| last.1 == "\n").map_or(line, |(_, rest)| rest)
        })
    }

    pub(super) fn first_lines(&self, lines: usize) -> Self {
        let kept = self.pieces.split_inclusive(|(_, piece)| piece == "\n").take(lines);
        Self { pieces: kept.flatten().cloned().collect(), ..*self }
    }

    pub(super) fn render(&self, colour: bool, secrets: &Secrets) -> String {
        self.pieces.iter().fold(String::new(), |mut rendered, (style, text)| {
            let ansi = if colour { style.ansi() } else { anstyle::Style::new() };
            let text = if self.is_redacted { text.into() } else { secrets.text(text) };
            let _ = write!(rendered, "{ansi}{text}{ansi:#}");
            rendered
        })
    }
}

/// Control characters, and those that reorder what is shown.
pub fn is_harmful(character: char) -> bool {
    character.is_control() && character != '\t'
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(is_harmful) {
        return text.into();
    }
    let escape = |character: char| match character {
        '\n' | '\r' | '\u{100}'.. if is_harmful(character) => {
            character.escape_default().to_string()
        }
        _ if is_harmful(character) => format!("\\x{:02x}", u32::from(character)),
        _ => character.into(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_not_obeyed() {
        let mut text = Text::default();
        text.plain("a\x1b[2J\u{9b}\r\n\u{202e}é\t");
        assert_eq!(text.render(false, &Secrets::default()), "a\\x1b[2J\\x9b\\r\\n\\u{202e}é\t");
    }
}
