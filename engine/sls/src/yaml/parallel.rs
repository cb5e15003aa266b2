//! Reads a large mapping in parts, on several cores. Parsing is the larger half of compiling.
//!
//! A line that starts with a key ends all that came before it, unless it lies within quotes or
//! brackets, and then the part before it does not parse. Whatever is in doubt is read as a whole.

use std::thread;

use super::loader::{self, Fault};
use super::{Kind, Node};

const SMALLEST_PART: usize = 128 * 1024;

pub fn parse(text: &str) -> Result<Node, Fault> {
    let parts = match text.len() / SMALLEST_PART {
        0 | 1 => return loader::parse(text),
        most => thread::available_parallelism().map_or(1, usize::from).min(most),
    };
    in_parts(text, parts).map_or_else(|| loader::parse(text), Ok)
}

fn in_parts(text: &str, count: usize) -> Option<Node> {
    // Directives and the marks around a document bear on more than their own part.
    let first = key_line(text, 0).filter(|_| count > 1)?;
    let is_idle =
        |line: &str| matches!(line.trim_start().as_bytes(), [] | [b'#', ..]) || line == "---";
    if !text[..first].lines().all(is_idle) || text.contains("\n...") || text.contains('\r') {
        return None;
    }
    let later =
        (1..count).filter_map(|part| key_line(text, (text.len() / count * part).max(first + 1)));
    let mut bounds: Vec<usize> = [0].into_iter().chain(later).chain([text.len()]).collect();
    bounds.dedup();
    let read =
        |part: usize| loader::parse_part(&text[bounds[part]..bounds[part + 1]], bounds[part]);
    let parts = thread::scope(|scope| {
        let start = |part| thread::Builder::new().spawn_scoped(scope, move || read(part));
        let others: Vec<_> = (1..bounds.len() - 1).map(start).collect();
        let others = others.into_iter().map(|thread| thread.ok()?.join().ok()?);
        [read(0)].into_iter().chain(others).collect::<Option<Vec<Node>>>()
    })?;

    let (offset, mut entries) = (parts.first()?.offset, Vec::new());
    for part in parts {
        if ends_in_empty_block(&part, text) {
            return None;
        }
        let Kind::Map(more) = part.kind else { return None };
        entries.extend(more);
    }
    loader::check_keys(&entries).ok()?;
    Some(Node { offset, kind: Kind::Map(entries) })
}

/// The parser places a block without text at its header if nothing follows, and else at what does.
fn ends_in_empty_block(node: &Node, text: &str) -> bool {
    let ends = |node| ends_in_empty_block(node, text);
    match &node.kind {
        Kind::Scalar(_) => matches!(text.as_bytes().get(node.offset), Some(b'|' | b'>')),
        Kind::List(items) => items.last().is_some_and(ends),
        Kind::Map(entries) => entries.last().is_some_and(|(key, value)| ends(key) || ends(value)),
    }
}

/// The first line from `offset` on that starts as a plain key does.
fn key_line(text: &str, offset: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let starts_key = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'/' | b'_');
    (offset..bytes.len()).find(|&at| (at == 0 || bytes[at - 1] == b'\n') && starts_key(bytes[at]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// `@` is replaced with a number, so that most keys differ.
    const LINES: [&str; 30] = [
        "k@: 1",
        "k@: é",
        "k@:",
        "/k@: [a, b]",
        "same: x",
        "  n@: 2",
        "  - item",
        "- item",
        "k@: |",
        "k@: >+",
        "  text",
        "",
        "# note",
        "k@: 'open",
        "k@: closed'",
        "k@: [open,",
        "k@, closed]",
        "k@: &a {x: 1}",
        "k@: *a",
        "<<: {m@: 1}",
        "---",
        "...",
        "word",
        "? k@",
        ": value",
        "k@: !!str",
        "{f@: 1}",
        "%YAML 1.1",
        "\tk@: 1",
        "\u{feff}k@: 1",
    ];

    #[test]
    fn a_plain_mapping_is_read_in_parts() {
        let text: String =
            (0..50).map(|n| format!("# {n}\nk{n}:\n  - a: |\n      text\n\n")).collect();
        let whole = loader::parse(&text).unwrap();
        assert_eq!(format!("{:?}", in_parts(&text, 4)), format!("{:?}", Some(whole)));
    }

    #[test]
    fn an_empty_block_at_the_end_of_a_part_is_left_to_the_whole() {
        for text in ["first: |\nz: 1\n", "first:\n- a: >+\n\nz: 1\n", "first: 1\n? |\nz: 1\n"] {
            assert!(in_parts(text, 2).is_none(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn parts_give_what_the_whole_gives(
            lines in prop::collection::vec(prop_oneof![0..4_usize, 0..LINES.len()], 1..9),
            count in 2..6_usize,
        ) {
            let line = |(number, line): (usize, usize)| LINES[line].replace('@', &number.to_string()) + "\n";
            let text: String = lines.into_iter().enumerate().map(line).collect();
            if let Some(joined) = in_parts(&text, count) {
                prop_assert_eq!(format!("{:?}", loader::parse(&text).ok()), format!("{:?}", Some(joined)), "{}", text);
            }
        }
    }
}
