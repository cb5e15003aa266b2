//! Rewrites Salt's Jinja into what minijinja runs in the same way.
//!
//! Each pass splices text at token boundaries, within tags, and keeps every line break. What it
//! inserts calls the functions of `intrinsics` and `imports`.

mod depth;
mod edits;
mod expressions;
mod macros;
mod statements;
mod tags;
#[cfg(test)]
mod tests;

use std::ops::Range;

use edits::{Edits, OffsetMap};
use tags::Tag;

type Pass = fn(&[Tag<'_>], &mut Edits<'_>);

const PASSES: [Pass; 11] = [
    expressions::escapes,
    expressions::method_names,
    expressions::unary_plus,
    expressions::percent,
    expressions::ordering,
    expressions::literals,
    statements::salt_tags,
    macros::parameters,
    statements::values,
    statements::imports,
    macros::closures,
];

pub struct Rewritten {
    pub text: String,
    maps: Vec<OffsetMap>,
}

impl Rewritten {
    /// `header` is a line to leave out of the output. A fault comes with its offset.
    pub fn new(original: &str, header: Option<Range<usize>>) -> Result<Self, (String, usize)> {
        let mut rewritten = Self { text: original.to_owned(), maps: Vec::new() };
        rewritten.apply(|_, edits| {
            if let Some(header) = header {
                edits.replace(header, "{#");
                edits.append("+#}");
            }
        });
        depth::check(&tags::scan(original))?;
        PASSES.into_iter().for_each(|pass| rewritten.apply(pass));
        Ok(rewritten)
    }

    fn apply(&mut self, pass: impl FnOnce(&[Tag<'_>], &mut Edits<'_>)) {
        let mut edits = Edits::new(&self.text);
        pass(&tags::scan(&self.text), &mut edits);
        if let Some((text, map)) = edits.finish() {
            self.text = text;
            self.maps.push(map);
        }
    }

    pub fn original_offset(&self, offset: usize) -> usize {
        self.maps.iter().rev().fold(offset, |offset, map| map.before(offset))
    }
}
