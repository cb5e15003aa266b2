//! What a template may read, found without running it.

use std::collections::HashSet;

use minijinja::machinery::Token;

use super::tags;

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Mentions {
    /// The names in its tags.
    pub names: HashSet<String>,
    /// The files that it includes or imports, as it names them.
    pub files: Vec<String>,
    /// It also includes a file whose name is computed.
    pub is_partial: bool,
}

impl Mentions {
    pub fn of(text: &str) -> Self {
        let mut found = Self::default();
        for tag in tags::scan(text) {
            found.names.extend((0..tag.len()).filter_map(|at| tag.word(at)).map(str::to_owned));
            let includes = matches!(tag.keyword(), "include" | "extends");
            if !includes && !["from", "import"].iter().any(|it| tag.keyword().starts_with(it)) {
                continue;
            }
            match (tag.token(1), tag.token(2)) {
                (Some(Token::Str(file)), None | Some(Token::Ident(_))) => {
                    found.files.push((*file).to_owned());
                }
                _ => found.is_partial |= includes,
            }
        }
        found
    }
}
