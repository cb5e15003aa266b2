//! How changes are shown.

use std::path::Path;
use std::time::Duration;

use saltmarsh_model::{Map, Value, cut};
use similar::TextDiff;

/// Files larger than this are not compared line by line.
pub const MAX_DIFFED_FILE: u64 = 1 << 20;
const MAX_DIFF: usize = 64 * 1024;
/// After this the comparison settles for a longer diff.
const DIFF_TIME: Duration = Duration::from_millis(500);
pub const HIDDEN: &str = "<show_changes=False>";
pub const TOO_LARGE: &str = "Replace large file";

pub fn old_and_new(old: impl Into<Value>, new: impl Into<Value>) -> Map {
    Map::new().with("old", old).with("new", new)
}

pub fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// A unified diff of bounded length, or a few words if there can be none.
pub fn unified_diff(old: &[u8], new: &[u8]) -> String {
    if old.len().max(new.len()) as u64 > MAX_DIFFED_FILE {
        return TOO_LARGE.into();
    }
    if old.contains(&0) || new.contains(&0) {
        return "Replace binary file".into();
    }
    let (old, new) = (String::from_utf8_lossy(old), String::from_utf8_lossy(new));
    let start = common_start(&old, &new);
    let skipped = old[..start].matches('\n').count();
    let lines = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old[start..], &new[start..]);
    let hunks: String =
        lines.unified_diff().iter_hunks().map(|it| renumbered(&it.to_string(), skipped)).collect();
    if hunks.is_empty() {
        return "Replace bytes that are not UTF-8".into();
    }
    bounded(format!("--- \n+++ \n{hunks}"))
}

/// The bytes of the whole lines that come well before the first difference. Leaving them out makes
/// a line that is added to a long file cheap.
fn common_start(old: &str, new: &str) -> usize {
    const BLOCK: usize = 256;
    const LINES_KEPT: usize = 8;
    let blocks = old.as_bytes().chunks_exact(BLOCK).zip(new.as_bytes().chunks_exact(BLOCK));
    let same = &old[..old.floor_char_boundary(BLOCK * blocks.take_while(|(a, b)| a == b).count())];
    let start = same.rmatch_indices('\n').nth(LINES_KEPT).map_or(0, |(end, _)| end + 1);
    // A carriage return may end a line too, so the lines could not be counted.
    if same.contains('\r') { 0 } else { start }
}

/// Adds `skipped` to the line numbers in a header such as `@@ -1,3 +1,4 @@`.
fn renumbered(hunk: &str, skipped: usize) -> String {
    let (header, body) = hunk.split_once('\n').unwrap_or((hunk, ""));
    let shifted = |word: &str| {
        let (sign, range) = word.split_at_checked(1)?;
        let (first, length) = range.split_at(range.find(',').unwrap_or(range.len()));
        Some(format!("{sign}{}{length}", first.parse::<usize>().ok()? + skipped))
    };
    let words = header.split(' ').map(|word| shifted(word).unwrap_or_else(|| word.into()));
    format!("{}\n{body}", Vec::from_iter(words).join(" "))
}

pub fn bounded(mut diff: String) -> String {
    if diff.len() > MAX_DIFF {
        let rest = diff.split_off(diff.floor_char_boundary(MAX_DIFF));
        diff += &cut::lines_left_out(rest.lines().count());
    }
    diff
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaving_out_the_common_start_changes_no_diff() {
        for (period, end) in [(1, "\n"), (3, "\n"), (1000, "\n"), (1000, "\r")] {
            let lines = Vec::from_iter((0..120).map(|n| format!("liné {}{end}", n % period)));
            let old = lines.concat();
            for at in (0..lines.len()).step_by(7) {
                let (before, after) = (lines[..at].concat(), lines[at + 1..].concat());
                let doubled = format!("{before}{0}{0}{after}last", lines[at]);
                for new in
                    [format!("{before}new\n{after}"), before.clone() + &after, doubled, before]
                {
                    let whole =
                        TextDiff::from_lines(&old, &new).unified_diff().header("", "").to_string();
                    assert_eq!(unified_diff(old.as_bytes(), new.as_bytes()), whole);
                }
            }
        }
    }

    #[test]
    fn a_diff_is_bounded_and_is_only_of_text() {
        assert_eq!(unified_diff(b"a\nb\n", b"a\nc\n"), "--- \n+++ \n@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
        assert_eq!(unified_diff(b"\0", b"a"), "Replace binary file");
        assert_eq!(unified_diff(b"", &vec![b'a'; 2 << 20]), TOO_LARGE);
        let long = unified_diff(b"", "é\n".repeat(100_000).as_bytes());
        assert!(long.len() < MAX_DIFF + 100 && long.ends_with("more lines]\n"));
    }
}
