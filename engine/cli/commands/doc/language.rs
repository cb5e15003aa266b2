//! The part of `doc` for the language: requisites, keywords, and what templates have.

use saltmarsh_model::Map;

use super::{WIDTH, common_parameters, one_line, spellings};
use crate::arguments::Format;
use crate::output::{Output, Style, Text};

/// `[kind]` starts a section, `names: meaning` a term, and indented lines are its example.
const GLOSSARY: &str = include_str!("language.txt");
/// The topics that list terms, each with its kinds.
pub const TOPICS: [(&str, &[&str]); 4] = [
    ("requisites", &["requisite"]),
    ("keywords", &["keyword"]),
    ("templates", &["variable", "tag", "template function"]),
    ("filters", &["filter"]),
];
const INVERSE: &str =
    " The form with `_in` is written on the target instead, and names this state.";

pub struct Term {
    pub names: Vec<&'static str>,
    kind: &'static str,
    meaning: String,
    example: String,
}

pub fn all() -> Vec<Term> {
    let (mut terms, mut kind) = (Vec::<Term>::new(), "");
    for line in GLOSSARY.lines() {
        if let Some((example, term)) = line.strip_prefix("    ").zip(terms.last_mut()) {
            term.example += &format!("{example}\n");
        } else if let Some((names, meaning)) = line.split_once(": ") {
            let (names, meaning) = (names.split(", ").collect(), meaning.into());
            terms.push(Term { names, kind, meaning, example: String::new() });
        } else if !line.is_empty() {
            kind = line.trim_matches(['[', ']']);
        }
    }
    terms.extend(common_parameters().iter().map(|parameter| Term {
        names: spellings(parameter),
        kind: "keyword",
        meaning: format!(
            "{} Every state takes it, as {}.",
            one_line(parameter.doc),
            parameter.kind
        ),
        example: String::new(),
    }));
    terms
}

/// `topic` is one of [`TOPICS`], or a term.
pub fn matching(topic: &str) -> Vec<Term> {
    let kinds = TOPICS.iter().find(|(name, _)| *name == topic).map_or(&[][..], |(_, kinds)| kinds);
    all().into_iter().filter(|it| kinds.contains(&it.kind) || it.names.contains(&topic)).collect()
}

pub fn show(terms: &[Term], format: Format, output: &Output) {
    match format {
        Format::Text => {
            let mut text = output.text();
            terms.iter().for_each(|term| term.write(&mut text));
            output.result(&text);
        }
        Format::Markdown => {
            let page = Vec::from_iter(terms.iter().map(Term::markdown)).join("\n\n");
            output.result(output.text().block(0, Style::Plain, &page));
        }
        _ => output.data(format, &Vec::from_iter(terms.iter().map(Term::data))),
    }
}

impl Term {
    fn doc(&self) -> String {
        let has_inverse = self.names.iter().any(|name| name.ends_with("_in"));
        format!("{}{}", self.meaning, if has_inverse { INVERSE } else { "" })
    }

    fn write(&self, text: &mut Text) {
        text.put(Style::Strong, &self.names.join(", ")).plain("  ").put(Style::Faint, self.kind);
        text.end_line().block(4, Style::Plain, &textwrap::fill(&self.doc(), WIDTH));
        text.block(8, Style::Wait, &self.example);
    }

    fn markdown(&self) -> String {
        let example = match self.example.as_str() {
            "" => String::new(),
            example => format!("\n\n```yaml\n{example}```"),
        };
        format!("## {} ({})\n\n{}{example}", self.names.join(", "), self.kind, self.doc())
    }

    fn data(&self) -> Map {
        let data = Map::new().with("names", self.names.clone()).with("kind", self.kind);
        let example = Some(self.example.as_str()).filter(|it| !it.is_empty());
        data.with("doc", self.doc()).with("example", example)
    }
}
