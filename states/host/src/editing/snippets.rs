//! Pieces of text that are added to a file.

use saltmarsh_host_modules::Result;
use saltmarsh_model::{Map, arguments};

use crate::Controller;
use crate::arguments::{Validation, at_most_one};
use crate::lossless;
use crate::sources::{Engine, Source, SourceHash, Sources, Templating};

arguments! {
    pub struct SnippetSources {
        /// A file that holds the text.
        source: Option<Source>,
        /// Several such files.
        sources: Vec<Source>,
        hash: SourceHash,
        /// Those files are Jinja templates, unless this is false.
        template: Engine = Engine::Jinja,
        /// Variables for the templates.
        context: Map,
        /// Variables for the templates, unless `context` has them.
        defaults: Map,
    }
}

impl SnippetSources {
    pub fn validate(&self) -> Validation {
        at_most_one(&[("source", self.source.is_some()), ("sources", !self.sources.is_empty())])
    }

    pub fn is_empty(&self) -> bool {
        self.source.is_none() && self.sources.is_empty()
    }

    pub fn read(&self, controller: &dyn Controller) -> Result<Vec<String>> {
        let Self { template, context, defaults, .. } = self.clone();
        let templating = Templating { template, context, defaults };
        let read = |source: &Source| {
            self.hash.verify(source, controller)?;
            let bytes = source.read_rendered(&templating, &Map::new(), controller)?;
            let bytes = bytes.ok_or_else(|| Sources::none_of(std::slice::from_ref(source)))?;
            Ok(lossless::decode(bytes.strip_prefix(super::BOM.as_bytes()).unwrap_or(&bytes)))
        };
        self.source.iter().chain(&self.sources).map(read).collect()
    }
}

/// Each line of each snippet, ended with a newline.
pub fn as_lines<'a>(snippets: impl IntoIterator<Item = &'a String>) -> String {
    snippets.into_iter().flat_map(|it| it.lines()).flat_map(|line| [line, "\n"]).collect()
}

/// Whether some whole lines of `text` are `snippet`, but for white space.
pub fn holds_snippet(text: &str, snippet: &str) -> bool {
    // Far quicker than going through the lines of a long file.
    if !snippet.split_whitespace().all(|word| text.contains(word)) {
        return false;
    }
    let lines = |text| Vec::from_iter(str::lines(text).filter(|line| !line.trim().is_empty()));
    let (text, snippet) = (lines(text), lines(snippet));
    let is_it = |lines: &[&str]| lines.iter().zip(&snippet).all(|(own, line)| says(own, line));
    snippet.is_empty() || text.windows(snippet.len()).any(is_it)
}

/// The white space in `wanted` may be missing from `line`, unless two words would run together.
fn says(line: &str, wanted: &str) -> bool {
    let (mut rest, mut after_word) = (line, false);
    for word in wanted.split_whitespace() {
        if after_word && rest.starts_with(char::is_alphanumeric) {
            return false;
        }
        let Some(after) = rest.trim_start().strip_prefix(word) else { return false };
        (rest, after_word) = (after, word.ends_with(char::is_alphanumeric));
    }
    rest.trim().is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snippet_is_whole_lines_whatever_the_spacing() {
        let text = "# a = 1\n\n  b  =  2 \nc = 3";
        for (snippet, held) in
            [("b = 2", true), ("b = 2\nc = 3\n", true), ("a = 1", false), ("c =", false)]
        {
            assert_eq!(holds_snippet(text, snippet), held, "{snippet}");
        }
        assert!(!holds_snippet("allow\nall\nallowall\n", "allow all"));
    }
}
