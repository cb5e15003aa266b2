//! Gives edited text the line endings that its file had.

use std::collections::{HashMap, HashSet, VecDeque};

/// A line without its ending, and whether that was CRLF.
fn split(line: &str) -> (&str, bool) {
    match line.strip_suffix("\r\n") {
        Some(bare) => (bare, true),
        None => (line.strip_suffix('\n').unwrap_or(line), false),
    }
}

/// `new` is an edit of `old` with plain newlines. A line that stayed keeps its own ending, a
/// changed one gets that of the line it replaces, and an added one the file's most common.
pub fn restore(old: &str, new: &str) -> String {
    let crlf_count = old.matches("\r\n").count();
    if crlf_count == 0 {
        return new.to_owned();
    }
    let usual = crlf_count * 2 > old.matches('\n').count();
    let ending = |line| if str::ends_with(line, '\n') { split(line) } else { (line, usual) };
    let old = Vec::from_iter(old.split_inclusive('\n').map(ending));
    let lines = Vec::from_iter(new.split_terminator('\n'));

    // Matching from both ends first tells equal lines apart, such as blank ones.
    let same = |(old, new): &(&(&str, bool), &&str)| old.0 == **new;
    let head = old.iter().zip(&lines).take_while(same).count();
    let tail = old[head..].iter().rev().zip(lines[head..].iter().rev()).take_while(same).count();
    let (old_end, new_end) = (old.len() - tail, lines.len() - tail);
    let mut places: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for (at, (line, _)) in old.iter().enumerate().take(old_end).skip(head) {
        places.entry(line).or_default().push_back(at);
    }
    let staying: HashSet<&str> = lines[head..new_end].iter().copied().collect();

    let (mut text, mut next) = (String::with_capacity(new.len() + lines.len()), 0);
    for (at, line) in lines.iter().enumerate() {
        let own = match at {
            _ if at < head => Some(at),
            _ if at >= new_end => Some(old_end + at - new_end),
            _ => places.get_mut(line).and_then(VecDeque::pop_front),
        };
        let replaced = (next < old_end && !staying.contains(old[next].0)).then_some(next);
        let model = own.or(replaced);
        next = model.map_or(next, |at| at + 1);
        let is_crlf = model.map_or(usual, |at| old[at].1);
        text += line;
        if at + 1 < lines.len() || new.ends_with('\n') {
            let has_return = own.is_none() && line.ends_with('\r');
            text += if is_crlf && !has_return { "\r\n" } else { "\n" };
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_keeps_its_own_ending() {
        for (old, new, restored) in [
            ("a\r\nb\nc\n", "A\nb\nC\nd\n", "A\r\nb\nC\nd\n"),
            ("\nx\r\n\r\n", "\n\n", "\n\r\n"),
            ("a\r\r\nb", "a\r\nb\nc", "a\r\r\nb\r\nc"),
            ("k=1\na\r\nk=2\n", "k=2\na\n", "k=2\na\r\n"),
            ("a\r\n", "", ""),
        ] {
            assert_eq!(restore(old, new), restored, "{old:?}");
        }
    }
}
