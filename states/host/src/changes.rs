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
    let lines = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&*old, &*new);
    let diff = lines.unified_diff().header("", "").to_string();
    if diff.is_empty() {
        return "Replace bytes that are not UTF-8".into();
    }
    bounded(diff)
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
    fn a_diff_is_bounded_and_is_only_of_text() {
        assert_eq!(unified_diff(b"a\nb\n", b"a\nc\n"), "--- \n+++ \n@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
        assert_eq!(unified_diff(b"\0", b"a"), "Replace binary file");
        assert_eq!(unified_diff(b"", &vec![b'a'; 2 << 20]), TOO_LARGE);
        let long = unified_diff(b"", "é\n".repeat(100_000).as_bytes());
        assert!(long.len() < MAX_DIFF + 100 && long.ends_with("more lines]\n"));
    }
}
