//! One job of a crontab, with the comment that names it.

const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
const DISABLED: &str = "#DISABLED#";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    /// Five fields, or one such as `@daily`.
    pub times: Vec<String>,
    pub command: String,
    pub identifier: Option<String>,
    pub comment: Vec<String>,
    pub disabled: bool,
}

impl Job {
    pub fn parse(line: &str) -> Option<Self> {
        let mut rest = line.strip_prefix(DISABLED).unwrap_or(line).trim();
        let fields = match rest.chars().next()? {
            '@' => 1,
            '*' | '0'..='9' => 5,
            _ => return None,
        };
        let mut times = Vec::new();
        for _ in 0..fields {
            let (field, after) = rest.split_once(char::is_whitespace)?;
            times.push(field.to_owned());
            rest = after.trim_start();
        }
        let disabled = line.starts_with(DISABLED);
        Some(Self { times, command: rest.into(), disabled, ..Self::default() })
    }

    /// Reads the comments above the job, nearest first, and says how many are its own. Its comment
    /// ends on the identifier's line, so with no words there the lines above are someone else's.
    pub fn read_heading(&mut self, comments: &[&str]) -> usize {
        let named = |(at, line): (usize, &&str)| {
            let (words, identifier) = line.strip_prefix('#')?.split_once(IDENTIFIER)?;
            Some((at, words.trim().to_owned(), identifier.trim().to_owned()))
        };
        let Some((at, words, identifier)) = comments.iter().enumerate().find_map(named) else {
            return 0;
        };
        self.identifier = Some(identifier);
        if words.is_empty() {
            return at + 1;
        }
        let is_prose = |text: &&str| {
            let is_job =
                Self::parse(text).is_some_and(|job| job.times.concat().contains(['*', '@']));
            !is_job && !text.contains(IDENTIFIER)
        };
        let above =
            comments.iter().skip(at + 1).map_while(|it| it.strip_prefix("# ").filter(is_prose));
        self.comment = std::iter::once(words).chain(above.map(|it| it.trim().to_owned())).collect();
        self.comment.reverse();
        at + self.comment.len()
    }

    pub fn is(&self, identifier: &str, command: &str) -> bool {
        self.identifier.as_ref().map_or(self.command == command, |own| own == identifier)
    }

    /// Whether `old`, as it was read, shows this comment. A line that looks like a job ends the
    /// reading, and with it the comparison.
    pub fn has_comment_of(&self, old: &Self) -> bool {
        let heading = self.heading();
        let mut read = Self::default();
        read.read_heading(&Vec::from_iter(heading.iter().rev().map(String::as_str)));
        read.comment == old.comment
    }

    pub fn heading(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.comment.iter().map(|line| format!("# {line}")));
        if let Some(identifier) = &self.identifier {
            let words = lines.pop().unwrap_or_else(|| "#".into());
            lines.push(format!("{words} {IDENTIFIER}{identifier}"));
        }
        lines
    }

    pub fn line(&self) -> String {
        let disabled = if self.disabled { DISABLED } else { "" };
        format!("{disabled}{} {}", self.times.join(" "), self.command)
    }
}
