//! Marks the places where text was shortened before the redactor saw it.
//!
//! A host does not know what is secret, and the redactor cannot recognise a few characters of a
//! secret. So every cut leaves one of these marks, and the redactor masks the text beside it.

use std::borrow::Cow;
use std::ops::Range;

const REST_LEFT_OUT: &str = "[…]";
const BYTES_LEFT_OUT: &str = " bytes left out]\n";
const LINES_LEFT_OUT: &str = " more lines]\n";

/// A mark in a text. What stands before it was cut short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    pub mark: Range<usize>,
    /// What follows the mark has lost its start.
    pub resumes: bool,
}

/// At most the first `characters` of `text`.
pub fn start(text: &str, characters: usize) -> Cow<'_, str> {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}{REST_LEFT_OUT}", &text[..end]).into(),
        None => text.into(),
    }
}

/// Stands between the start and the end of a long output.
pub fn bytes_left_out(count: u64) -> String {
    format!("\n[{count}{BYTES_LEFT_OUT}")
}

/// Follows the start of a long diff.
pub fn lines_left_out(count: usize) -> String {
    format!("\n[{count}{LINES_LEFT_OUT}")
}

/// The marks in `text`, in no particular order.
pub fn find(text: &str) -> impl Iterator<Item = Cut> {
    let counted = move |ending: &'static str, resumes| {
        text.match_indices(ending).filter_map(move |(at, _)| {
            let before = text[..at].trim_end_matches(|it: char| it.is_ascii_digit());
            let start = before.strip_suffix("\n[")?.len();
            Some(Cut { mark: start..at + ending.len(), resumes })
        })
    };
    (text.match_indices(REST_LEFT_OUT))
        .map(|(at, mark)| Cut { mark: at..at + mark.len(), resumes: false })
        .chain(counted(BYTES_LEFT_OUT, true))
        .chain(counted(LINES_LEFT_OUT, false))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cut_is_found_again() {
        assert_eq!(start("short", 5), "short");
        let text = format!("{}b{}c{}", start("éé", 1), bytes_left_out(12), lines_left_out(3));
        let marks: Vec<_> = find(&text).map(|cut| (&text[cut.mark], cut.resumes)).collect();
        assert_eq!(
            marks,
            [("[…]", false), ("\n[12 bytes left out]\n", true), ("\n[3 more lines]\n", false)]
        );
    }
}
