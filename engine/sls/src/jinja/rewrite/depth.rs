//! minijinja bounds nested brackets and blocks, but recurses freely along a chain of operators or
//! of `elif`s. A long enough one would overflow the stack.

use minijinja::machinery::Token;

use super::tags::Tag;
use crate::limits::CHAIN_LENGTH;

pub fn check(tags: &[Tag<'_>]) -> Result<(), (String, usize)> {
    let (mut outer, mut branches) = (Vec::new(), 0);
    for tag in tags {
        match tag.keyword() {
            "if" => outer.push(branches),
            "elif" => branches += 1,
            "endif" => branches = outer.pop().unwrap_or(0),
            _ => {}
        }
        let what = match branches > CHAIN_LENGTH {
            true => "branches",
            false if has_long_chain(tag) => "operators",
            false => continue,
        };
        return Err((
            format!("this chains more than the limit of {CHAIN_LENGTH} {what}"),
            tag.start(),
        ));
    }
    Ok(())
}

/// A comma starts a new chain, so data may be as long as it likes.
fn has_long_chain(tag: &Tag<'_>) -> bool {
    let (mut outer, mut chain) = (Vec::new(), 0);
    tag.tokens.iter().enumerate().any(|(at, lexeme)| {
        match (&lexeme.token, tag.partner(at)) {
            (Token::Comma, _) => chain = outer.last().copied().unwrap_or(0),
            (_, Some(partner)) if partner > at => {
                chain += 1;
                outer.push(chain);
            }
            (_, Some(_)) => chain = outer.pop().unwrap_or(0),
            (Token::Ident(_), _) => chain += usize::from(tag.is_reserved(at)),
            (Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Float(_), _) => {}
            _ => chain += 1,
        }
        chain > CHAIN_LENGTH
    })
}
