//! A file as a list of lines, for edits that go by their places.

use saltmarsh_host_modules::Result;

use crate::arguments::{Flags, Pattern};

/// A file's lines with their endings, and an empty one if the last is ended.
pub struct Lines(pub Vec<String>);

impl Lines {
    pub fn new(text: &str) -> Self {
        let lines = text.split_inclusive('\n').chain(text.ends_with('\n').then_some(""));
        Self(lines.map(str::to_owned).collect())
    }

    pub fn get(&self, at: usize) -> &str {
        self.0.get(at).map_or("", String::as_str)
    }

    /// The lines that hold `wanted` as text, or as a regular expression if it is one.
    pub fn matching(&self, wanted: &str) -> Result<Vec<usize>> {
        let pattern = Pattern::new(wanted, Flags::DOTALL).ok();
        let mut found = Vec::new();
        for (at, line) in self.0.iter().enumerate() {
            if line.contains(wanted)
                || pattern.as_ref().map_or(Ok(false), |it| it.is_match(line))?
            {
                found.push(at);
            }
        }
        Ok(found)
    }

    /// Those of `places`, which lead away from `anchor`, where other states may have pushed
    /// `content`. They end with the first line that may start or end another section.
    pub fn neighbours(
        &self,
        anchor: usize,
        places: impl Iterator<Item = usize>,
        content: &str,
    ) -> Vec<usize> {
        let depth = |line: &str| line.len() - line.trim_start().len();
        let keyword = |line| str::split_whitespace(line).next();
        // A second `Host` starts another section, but a second `allow` is one more of a list.
        let heading = keyword(self.get(anchor)).filter(|word| Some(*word) != keyword(content));
        let (mut found, mut last_depth) = (Vec::new(), 0);
        for at in places {
            let (line, bare) = (self.get(at), self.get(at).trim());
            if depth(line) < last_depth && depth(line) <= depth(self.get(anchor)) {
                break;
            }
            found.push(at);
            last_depth = depth(line);
            let is_edge = bare.is_empty()
                || bare.starts_with(['[', '<']) && !content.trim_start().starts_with(['[', '<'])
                || bare.ends_with(':')
                || bare.matches('{').count() != bare.matches('}').count();
            if is_edge || keyword(line) == heading {
                break;
            }
        }
        found
    }

    pub fn join(&self) -> String {
        let ended = |(at, line): (usize, &String)| match at + 1 < self.0.len() {
            true if !line.ends_with('\n') => format!("{line}\n"),
            _ => line.clone(),
        };
        self.0.iter().enumerate().map(ended).collect()
    }
}
