//! How much a host keeps, and who can read it.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::{Scratch, attempt};
use crate::Host;
use crate::files::{Access, Contents, FileAction};
use crate::history::store::size_of;

const LIMIT: u64 = 250_000;

/// Replaces a file of `size` bytes.
fn replace(scratch: &Scratch, run: &str, runs: usize, size: usize) {
    let path = scratch.root.join("file");
    fs::write(&path, vec![b'x'; size]).unwrap();
    let contents = Contents::Bytes(run.into());
    let write = FileAction::Write { path, contents, access: Access::default(), like: None };
    let attempt = attempt(&scratch.recorder(run, None, runs, LIMIT), 0);
    Host::default().actor(&attempt).perform(&write.into()).unwrap();
}

#[test]
fn the_oldest_runs_go_by_count_whatever_their_ids_and_clocks() {
    let scratch = Scratch::new();
    for run in ["d", "c", "b", "a"] {
        replace(&scratch, run, 3, 1);
    }
    assert_eq!(scratch.runs(), ["c", "b", "a"]);
    replace(&scratch, "unremembered", 0, 1);
    assert_eq!(scratch.runs(), ["c", "b", "a"]);
}

#[test]
fn the_oldest_runs_go_by_size_but_not_for_a_file_that_can_never_fit() {
    let scratch = Scratch::new();
    for run in ["a", "b", "c"] {
        replace(&scratch, run, 10, 100_000);
    }
    assert_eq!(scratch.runs(), ["b", "c"]);
    replace(&scratch, "large", 10, 300_000);
    assert_eq!(scratch.runs(), ["b", "c", "large"]);
    let lasting = &scratch.store.summaries()[2].steps[0].lasting;
    assert!(lasting[0].ends_with("file was too large to keep"), "{lasting:?}");
    let sizes = scratch.runs().into_iter().map(|it| size_of(&scratch.store.folder(&it).unwrap()));
    assert!(sizes.sum::<u64>() < LIMIT);
}

#[test]
fn only_its_owner_can_read_a_history() {
    let scratch = Scratch::new();
    replace(&scratch, "a", 10, 100_000);
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().mode() & 0o7777;
    let history = scratch.folder.path().join("history");
    assert_eq!([mode(&history), mode(&history.join("a"))], [0o700; 2]);
    let files = fs::read_dir(history.join("a")).unwrap().map(|it| mode(&it.unwrap().path()));
    assert_eq!(Vec::from_iter(files), [0o600; 2]);
}
