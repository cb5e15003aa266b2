//! Rewrites Salt's Jinja into what minijinja runs in the same way.
//!
//! Each pass splices text at token boundaries, within tags, and keeps every line break. What it
//! inserts calls the functions of `intrinsics` and `imports`.

mod delimiters;
mod depth;
mod edits;
mod expressions;
mod macros;
mod mentions;
mod statements;
mod tags;
#[cfg(test)]
mod tests;

use edits::{Edits, OffsetMap};
pub use mentions::Mentions;
use tags::Tag;

use super::settings::Header;

type Pass = fn(&[Tag<'_>], &mut Edits<'_>);

const PASSES: [Pass; 13] = [
    expressions::escapes,
    expressions::method_names,
    expressions::unary_plus,
    expressions::percent,
    expressions::ordering,
    expressions::literals,
    statements::salt_tags,
    macros::parameters,
    statements::values,
    statements::attributes,
    statements::imports,
    macros::closures,
    statements::rounds,
];

pub struct Rewritten {
    pub text: String,
    maps: Vec<OffsetMap>,
}

impl Rewritten {
    /// The line of the `header` is left out of the output. A fault comes with its offset.
    pub fn new(original: &str, header: Option<&Header>) -> Result<Self, (String, usize)> {
        let mut rewritten = Self { text: original.to_owned(), maps: Vec::new() };
        if let Some(header) = header {
            let mut edits = Edits::new(original);
            edits.replace(header.line.clone(), "{#");
            edits.append("+#}");
            if let Some(syntax) = &header.delimiters {
                delimiters::translate(original, header.line.end, syntax, &mut edits)?;
            }
            edits.finish().into_iter().for_each(|edited| rewritten.adopt(edited));
        }
        depth::check(&tags::scan(&rewritten.text))
            .map_err(|(message, offset)| (message, rewritten.original_offset(offset)))?;
        let mut passes = PASSES.into_iter();
        while let Some(edited) = rewritten.next_edit(&mut passes) {
            rewritten.adopt(edited);
        }
        Ok(rewritten)
    }

    /// Runs passes until one changes the text, which must then be scanned again.
    fn next_edit(&self, passes: &mut impl Iterator<Item = Pass>) -> Option<(String, OffsetMap)> {
        let tags = tags::scan(&self.text);
        passes.find_map(|pass| {
            let mut edits = Edits::new(&self.text);
            pass(&tags, &mut edits);
            edits.finish()
        })
    }

    fn adopt(&mut self, (text, map): (String, OffsetMap)) {
        self.text = text;
        self.maps.push(map);
    }

    pub fn original_offset(&self, offset: usize) -> usize {
        self.maps.iter().rev().fold(offset, |offset, map| map.before(offset))
    }
}
