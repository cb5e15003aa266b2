//! A crontab, in the form that Salt keeps it in, so that either program can take over.

const MARK: &str = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
const DISABLED: &str = "#DISABLED#";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// What is above the mark, and is never touched.
    own_lines: Vec<String>,
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
enum Entry {
    Variable { name: String, value: String },
    Job(Job),
    Other(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    /// Five fields, or one such as `@daily`.
    pub times: Vec<String>,
    pub command: String,
    pub identifier: Option<String>,
    pub comment: Vec<String>,
    pub disabled: bool,
}

impl Table {
    pub fn parse(text: &str) -> Self {
        let mut lines = text.lines();
        let own_lines = lines.by_ref().take_while(|it| *it != MARK).map(Into::into).collect();
        let mut entries = Vec::new();
        for line in lines {
            let entry = match Job::parse(line) {
                Some(job) => Entry::Job(job.headed_by(&mut entries)),
                None => Entry::parse(line),
            };
            entries.push(entry);
        }
        Self { own_lines, entries }
    }

    pub fn write(&self) -> String {
        let mark = (*self != Self::default()).then(|| MARK.to_owned());
        let lines = self.own_lines.iter().cloned().chain(mark);
        lines.chain(self.entries.iter().map(Entry::write)).map(|line| line + "\n").collect()
    }

    /// Replaces the job with what `make` makes of it, or adds one.
    pub fn set_job(&mut self, identifier: &str, command: &str, make: impl Fn(Option<&Job>) -> Job) {
        for entry in &mut self.entries {
            if let Entry::Job(job) = entry
                && job.is(identifier, command)
            {
                *job = make(Some(job));
                return;
            }
        }
        self.insert(Entry::Job(make(None)));
    }

    pub fn remove_job(&mut self, identifier: &str, command: &str) {
        self.entries.retain(|it| !matches!(it, Entry::Job(job) if job.is(identifier, command)));
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        let value = if value.is_empty() { "\"\"" } else { value };
        let new = Entry::Variable { name: name.into(), value: value.into() };
        match self.entries.iter_mut().rfind(|entry| entry.sets(name)) {
            Some(entry) => *entry = new,
            None => self.insert(new),
        }
    }

    pub fn remove_variable(&mut self, name: &str) {
        self.entries.retain(|entry| !entry.sets(name));
    }

    /// Variables come first, as they apply only to the jobs below them.
    fn insert(&mut self, new: Entry) {
        let later = self.entries.iter().position(|entry| entry.rank() > new.rank());
        self.entries.insert(later.unwrap_or(self.entries.len()), new);
    }
}

impl Entry {
    fn parse(line: &str) -> Self {
        match line.split_once('=').filter(|_| !line.trim_start().starts_with('#')) {
            Some((name, value)) => {
                Self::Variable { name: name.trim().into(), value: value.trim().into() }
            }
            None => Self::Other(line.into()),
        }
    }

    fn sets(&self, variable: &str) -> bool {
        matches!(self, Self::Variable { name, .. } if name == variable)
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Variable { .. } | Self::Other(_) => 0,
            Self::Job(job) if job.times.len() > 1 => 1,
            Self::Job(_) => 2,
        }
    }

    fn write(&self) -> String {
        match self {
            Self::Variable { name, value } => format!("{name}={value}"),
            Self::Job(job) => job.write(),
            Self::Other(line) => line.clone(),
        }
    }
}

impl Job {
    fn parse(line: &str) -> Option<Self> {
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

    /// Takes the comments just above the job out of `earlier`.
    fn headed_by(mut self, earlier: &mut Vec<Entry>) -> Self {
        let is_comment = |it: &mut Entry| matches!(it, Entry::Other(line) if line.starts_with('#'));
        while let Some(Entry::Other(line)) = earlier.pop_if(is_comment) {
            let text = line.strip_prefix('#').unwrap_or(&line);
            let (words, identifier) = text.split_once(IDENTIFIER).unzip();
            self.identifier = self.identifier.or(identifier.map(|it| it.trim().to_owned()));
            if words.is_none_or(|words| !words.trim().is_empty()) {
                self.comment.insert(0, words.unwrap_or(text).trim().to_owned());
            }
        }
        self
    }

    fn is(&self, identifier: &str, command: &str) -> bool {
        self.identifier.as_ref().map_or(self.command == command, |own| own == identifier)
    }

    fn write(&self) -> String {
        let identifier = self.identifier.as_ref().map(|it| format!("{IDENTIFIER}{it}"));
        let comment = (!self.comment.is_empty()).then(|| self.comment.join("\n# "));
        let heading = Vec::from_iter(comment.into_iter().chain(identifier)).join(" ");
        let heading = if heading.is_empty() { heading } else { format!("# {heading}\n") };
        let disabled = if self.disabled { DISABLED } else { "" };
        format!("{heading}{disabled}{} {}", self.times.join(" "), self.command)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_it_does_not_manage() {
        let job = format!("# two\n# lines {IDENTIFIER}id\n{DISABLED}*/5 * * * * A=1  run\n");
        let rest = "\n@reboot other\n# the end\n";
        let text = format!("1 2 3 4 5 mine\n{MARK}\nPATH=/bin\n{job}{rest}");
        let mut table = Table::parse(&text);
        assert_eq!(table.write(), text);
        table.remove_job("mine", "mine");
        table.remove_job("id", "another command");
        assert_eq!(table.write(), text.replace(&job, ""));
    }
}
