//! Whatever a run did and wherever it ended, its undo leads back, and the undo of that leads forth.

use std::io::Write;
use std::sync::Arc;

use fastrand::Rng;
use saltmarsh_model::history::moves;

use super::disk::{action, fill, picture};
use super::{Scratch, attempt};
use crate::history::{Recorder, Undo};
use crate::{Action, Attempt, Host, Result};

const SEEDS: u64 = 300;
const ONCE_FAILED: [u64; 3] = [729, 880, 4965];

/// A run that is killed in the action that uses up its `fuse`.
struct Life<'a> {
    scratch: &'a Scratch,
    recorder: Arc<Recorder>,
    fuse: Option<usize>,
    is_dead: bool,
}

impl<'a> Life<'a> {
    fn new(scratch: &'a Scratch, run: &str, undoes: Option<&str>, fuse: Option<usize>) -> Self {
        Self { scratch, recorder: scratch.recorder(run, undoes, 10, 1 << 30), fuse, is_dead: false }
    }

    /// A kill comes just before the action or just after it, and may cut a line of the log short.
    fn perform(
        &mut self,
        action: &Action,
        host: &Host,
        attempt: &Attempt,
        random: &mut Rng,
    ) -> Result<()> {
        if self.fuse != Some(0) {
            self.fuse = self.fuse.map(|it| it - 1);
            return host.actor(attempt).perform(action);
        }
        self.is_dead = true;
        let folder = self.scratch.store.folder(&self.recorder.remember.heading.run)?;
        attempt.supervisor().recording().unwrap().before(action, &host.observer(attempt))?;
        let mut log = std::fs::read(folder.join("log")).unwrap();
        if random.bool() {
            let _ = host.actor(attempt).perform(action);
        }
        log.write_all(&br#"{"after":{"st"#[..random.usize(..12)]).unwrap();
        std::fs::write(folder.join("log"), log).unwrap();
        Ok(())
    }

    fn end(self) -> bool {
        if !self.is_dead {
            self.recorder.seal(&Host::default().observer(&attempt(&self.recorder, 0)));
        }
        self.is_dead
    }
}

/// A step ends at its first failure.
fn apply(scratch: &Scratch, random: &mut Rng) {
    let mut life = Life::new(scratch, "run", None, random.bool().then(|| random.usize(..12)));
    let host = Host::default();
    for number in 0..random.usize(1..10) {
        let attempt = attempt(&life.recorder, number);
        for _ in 0..random.usize(1..4) {
            let action = action(&scratch.root, random);
            if life.is_dead || life.perform(&action, &host, &attempt, random).is_err() {
                break;
            }
        }
    }
    life.end();
}

/// Returns whether it was killed.
fn undo(
    scratch: &Scratch,
    run: &str,
    id: &str,
    fuse: Option<usize>,
    random: &mut Rng,
) -> Result<bool> {
    let summaries = scratch.store.summaries();
    let Some(summary) = summaries.iter().find(|it| it.heading.run == run) else { return Ok(false) };
    let (mut life, host) = (Life::new(scratch, id, Some(run), fuse), Host::default());
    let looking = attempt(&life.recorder, 0);
    let undo = Undo::open(&scratch.store, run, &host.observer(&looking))?;
    let changed =
        undo.changed_since(&Vec::from_iter(0..summary.steps.len()), &host.observer(&looking))?;
    assert_eq!(changed, [""; 0], "{id}");
    for (number, made) in moves(&Vec::from_iter(&summary.steps)).into_iter().enumerate() {
        let attempt = attempt(&life.recorder, number);
        let way = undo.plan(made, 0, &host.observer(&attempt))?;
        assert_eq!(way.left, [""; 0], "{id}");
        for action in &way.actions {
            life.perform(action, &host, &attempt, random)?;
            if life.is_dead {
                return Ok(true);
            }
        }
    }
    let reading = Host::default();
    let host = &reading.observer(&looking);
    life.end();
    assert!(!Undo::open(&scratch.store, run, host)?.remains(host), "{id} is not finished");
    Ok(false)
}

fn check(seed: u64) -> Result<bool> {
    let (scratch, random) = (&Scratch::new(), &mut Rng::with_seed(seed));
    fill(&scratch.root, 2, random);
    let start = picture(&scratch.root);
    apply(scratch, random);
    let applied = picture(&scratch.root);

    let fuse = random.bool().then(|| random.usize(..6));
    let was_killed = undo(scratch, "run", "undo", fuse, random)?;
    if was_killed {
        undo(scratch, "run", "repeat", None, random)?;
    }
    assert_eq!(picture(&scratch.root), start, "after the undo");
    undo(scratch, "repeat", "repeat-undone", None, random)?;
    undo(scratch, "undo", "undo-undone", None, random)?;
    assert_eq!(picture(&scratch.root), applied, "after the undo of the undo");
    Ok(start != applied)
}

#[test]
fn any_run_is_undone_and_so_is_its_undo() {
    let seeds = std::env::var("UNDO_SEEDS").map_or(SEEDS, |it| it.parse().unwrap());
    let (mut changed, mut failed) = (0, Vec::new());
    for seed in (0..seeds).chain(ONCE_FAILED) {
        match std::panic::catch_unwind(|| check(seed).unwrap()) {
            Ok(has_changed) => changed += u64::from(has_changed),
            Err(_) => failed.push(seed),
        }
    }
    assert_eq!(failed, [0; 0], "these seeds fail");
    assert!(changed > seeds * 3 / 4, "only {changed} runs changed anything");
}
