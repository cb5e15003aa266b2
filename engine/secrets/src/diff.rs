//! Redacts a unified diff, whose headers are no data, and whose hunks cut and interleave lines.

use crate::MASK;
use crate::finder::Finder;
use crate::redact::masked;

pub fn redact(diff: &str, finder: &Finder) -> String {
    let lines: Vec<&str> = diff.split_inclusive('\n').collect();
    let (mut redacted, mut in_hunk) = (String::new(), false);
    for part in lines.chunk_by(|a, b| !is_header(a) && !is_header(b)) {
        let text = part.concat();
        if is_header(&text) {
            in_hunk = true;
            redacted += &text;
        } else if in_hunk {
            let sides = ['-', '+'].map(|other| finder.find_in_excerpt(&side(part, other)));
            redacted += &masked(&text, sides.concat());
        } else {
            redacted += &masked(&text, finder.find(&text));
        }
    }
    if redacted.contains(MASK) { hide_replaced(&redacted) } else { redacted }
}

fn is_header(line: &str) -> bool {
    let numbers = line.strip_prefix("@@ -").and_then(|rest| rest.strip_suffix(" @@\n"));
    numbers.is_some_and(|it| it.chars().all(|c| c.is_ascii_digit() || " ,+".contains(c)))
}

/// The old or the new text of a hunk. The rest is blanked, so that places stay the same.
fn side(hunk: &[&str], other: char) -> String {
    let mut text = String::new();
    for line in hunk {
        match line.starts_with(other) || line.starts_with("\\ No newline") {
            true => text.extend(line.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' })),
            false => text += line,
        }
    }
    text
}

/// The lines that a secret replaces most likely hold its old value, which we do not know.
fn hide_replaced(diff: &str) -> String {
    let lines: Vec<&str> = diff.split_inclusive('\n').collect();
    let is_edit = |line: &str| line.starts_with(['+', '-', '\\']);
    let mut hidden = String::new();
    for block in lines.chunk_by(|a, b| is_edit(a) && is_edit(b)) {
        let leads: Vec<&str> = block
            .iter()
            .filter_map(|line| Some(line.strip_prefix('+')?.split_once(MASK)?.0))
            .collect();
        for line in block {
            match line.strip_prefix('-').filter(|_| !leads.is_empty()) {
                Some(old) => {
                    let lead = leads
                        .iter()
                        .filter(|lead| old.starts_with(**lead))
                        .max_by_key(|lead| lead.len());
                    hidden += &format!("-{}{MASK}\n", lead.unwrap_or(&""));
                }
                None => hidden += line,
            }
        }
    }
    hidden
}
