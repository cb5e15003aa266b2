//! A crontab, in the form that Salt keeps it in, so that either program can take over. What is
//! not edited keeps its text.

use super::job::Job;

const MARK: &str = "# Lines below here are managed by Salt, do not edit";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// What is above the mark, and is never touched.
    own_lines: Vec<String>,
    mark: Option<String>,
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
enum Entry {
    /// With the comments that belong to it and its line, as they are written.
    Job {
        job: Job,
        heading: Vec<String>,
        line: String,
    },
    Other(String),
}

impl Table {
    pub fn parse(text: &str) -> Self {
        let mut table = Self::default();
        for line in text.split_terminator('\n') {
            if table.mark.is_some() {
                table.push(line);
            } else if line.trim() == MARK {
                table.mark = Some(line.into());
            } else {
                table.own_lines.push(line.into());
            }
        }
        table
    }

    fn push(&mut self, line: &str) {
        let Some(mut job) = Job::parse(line) else {
            return self.entries.push(Entry::Other(line.into()));
        };
        let comments = Vec::from_iter(self.entries.iter().rev().map_while(Entry::comment));
        let count = job.read_heading(&comments);
        let heading = comments.iter().take(count).rev().map(|it| (*it).to_owned()).collect();
        self.entries.truncate(self.entries.len() - count);
        self.entries.push(Entry::Job { job, heading, line: line.into() });
    }

    pub fn write(&self) -> String {
        let mut lines = Vec::from_iter(self.own_lines.iter().chain(&self.mark));
        for entry in &self.entries {
            match entry {
                Entry::Job { heading, line, .. } => lines.extend(heading.iter().chain([line])),
                Entry::Other(line) => lines.push(line),
            }
        }
        lines.into_iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// Replaces the job with what `make` makes of it, or adds one.
    pub fn set_job(&mut self, identifier: &str, command: &str, make: impl Fn(Option<&Job>) -> Job) {
        let is_named = |job: &Job| job.identifier.as_deref() == Some(identifier);
        // The state has gained or lost its `identifier`. At other times it is another state's job.
        let is_renamed = |job: &Job| {
            job.command == command
                && (identifier == command || job.identifier.as_deref() == Some(command))
                && make(Some(job)).times == job.times
        };
        let find = |test: &dyn Fn(&Job) -> bool| {
            self.entries.iter().position(|entry| entry.job().is_some_and(test))
        };
        let found = find(&is_named)
            .or_else(|| find(&|job| job.is(identifier, command)))
            .or_else(|| find(&is_renamed));
        let Some(Entry::Job { job, heading, line }) = found.map(|at| &mut self.entries[at]) else {
            let job = make(None);
            return self.insert(Entry::Job { heading: job.heading(), line: job.line(), job });
        };
        let new = make(Some(job));
        if new.identifier != job.identifier || !new.has_comment_of(job) {
            *heading = new.heading();
        }
        if new.line() != job.line() {
            *line = new.line();
        }
        *job = Job {
            comment: if new.has_comment_of(job) {
                job.comment.clone()
            } else {
                new.comment.clone()
            },
            ..new
        };
        let mut is_first = true;
        self.entries.retain(|it| !it.job().is_some_and(is_named) || std::mem::take(&mut is_first));
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.entries.iter().filter_map(Entry::job)
    }

    pub fn remove_job(&mut self, identifier: &str, command: &str) {
        self.entries.retain(|entry| !entry.job().is_some_and(|job| job.is(identifier, command)));
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        let value = if value.is_empty() { "\"\"" } else { value };
        let new = Entry::Other(format!("{name}={value}"));
        // Each assignment holds for the jobs between it and the next.
        let mut found = false;
        for entry in self.entries.iter_mut().filter(|entry| entry.value_of(name).is_some()) {
            found = true;
            if entry.value_of(name) != Some(value) {
                *entry = new.clone();
            }
        }
        if !found {
            self.insert(new);
        }
    }

    pub fn remove_variable(&mut self, name: &str) {
        self.entries.retain(|entry| entry.value_of(name).is_none());
    }

    /// Variables come first, as they apply only to the jobs below them. Comments stay with the job
    /// that they stand above.
    fn insert(&mut self, new: Entry) {
        self.mark.get_or_insert_with(|| MARK.into());
        let later = self.entries.iter().position(|entry| entry.rank() > new.rank());
        let above = |at| at - self.entries[..at].iter().rev().map_while(Entry::comment).count();
        self.entries.insert(later.map_or(self.entries.len(), above), new);
    }
}

impl Entry {
    fn job(&self) -> Option<&Job> {
        if let Self::Job { job, .. } = self { Some(job) } else { None }
    }

    fn comment(&self) -> Option<&str> {
        match self {
            Self::Other(line) if line.starts_with('#') => Some(line),
            _ => None,
        }
    }

    fn value_of(&self, variable: &str) -> Option<&str> {
        let Self::Other(line) = self else { return None };
        let (name, value) = line.split_once('=')?;
        (name.trim() == variable).then(|| value.trim())
    }

    fn rank(&self) -> u8 {
        self.job().map_or(0, |job| if job.times.len() > 1 { 1 } else { 2 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_it_does_not_manage() {
        let job = "# two\n# lines SALT_CRON_IDENTIFIER:id\n#DISABLED#*/5 * * * * A=1  run\n";
        let rest = "\n#note\n@reboot\t other \r\n# the end\n";
        let text = format!("1 2 3 4 5 mine\n{MARK}\nPATH = /bin\n# 1 * * * * off\n{job}{rest}");
        let mut table = Table::parse(&text);
        assert_eq!(table.write(), text);
        table.remove_job("mine", "mine");
        table.remove_job("id", "another command");
        assert_eq!(table.write(), text.replace(job, ""));
    }
}
