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
            Ok(lossless::decode(
                &bytes.ok_or_else(|| Sources::none_of(std::slice::from_ref(source)))?,
            ))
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
    let starts_with_snippet = |rest: &str| {
        (snippet
            .split_whitespace()
            .try_fold(rest, |rest, word| rest.trim_start().strip_prefix(word)))
        .is_some_and(|rest| rest.lines().next().unwrap_or_default().trim().is_empty())
    };
    let mut rest = text.trim_start();
    while !starts_with_snippet(rest) {
        let Some((_, next)) = rest.split_once('\n') else { return snippet.trim().is_empty() };
        rest = next.trim_start();
    }
    true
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
    }
}
