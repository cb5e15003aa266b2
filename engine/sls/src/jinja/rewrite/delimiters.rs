//! Turns a template with delimiters of its own into one with the usual ones.

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

use super::edits::Edits;

/// Translates what follows the offset `start`. A fault comes with its offset.
pub fn translate(
    text: &str,
    start: usize,
    syntax: &SyntaxConfig,
    edits: &mut Edits<'_>,
) -> Result<(), (String, usize)> {
    let (blocks, variables) = (syntax.block_delimiters(), syntax.variable_delimiters());
    let (mut done, mut opens_block) = (start, false);
    let skip = |edits: &mut Edits<'_>, from: usize, to: usize| {
        // Only comments, the tags of `raw` and trimmed white space make no token.
        if from < to {
            edits.replace(from..to, "{# ");
            edits.append(" #}");
        }
    };
    for token in tokenize(text.get(start..).unwrap_or_default(), false, syntax.clone()) {
        let (token, span) =
            token.map_err(|error| (error.detail().unwrap_or_default().to_owned(), done))?;
        let (from, to) = (start + span.start_offset as usize, start + span.end_offset as usize);
        if matches!(token, Token::TemplateData(_) | Token::BlockStart | Token::VariableStart) {
            skip(edits, done, from);
        }
        match token {
            Token::TemplateData(data) => {
                for (at, _) in data.match_indices('{') {
                    edits.replace(from + at..from + at + 1, "{{ '{' }}");
                }
            }
            Token::BlockStart => edits.replace(from..from + blocks.0.len(), "{%"),
            Token::BlockEnd => edits.replace(to - blocks.1.len()..to, "%}"),
            Token::VariableStart => edits.replace(from..from + variables.0.len(), "{{"),
            Token::VariableEnd => edits.replace(to - variables.1.len()..to, "}}"),
            // The other file would be read with the usual delimiters, unlike in Salt.
            Token::Ident(word @ ("include" | "extends")) if opens_block => {
                return Err((format!("`{word}` is not supported with other delimiters"), from));
            }
            _ => {}
        }
        (done, opens_block) = (to, matches!(token, Token::BlockStart));
    }
    skip(edits, done, text.len());
    Ok(())
}
