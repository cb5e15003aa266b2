//! The plan's promise under random commands that move files, archives, `clean`, guards, `parallel`,
//! retries, failing actions and drift. The disk is the judge.
//!
//! `PLAN_SEEDS=100..5000` runs other seeds.

mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::Value;
use world::{BY_HAND, Meddling, Story, World};

use crate::support::Finished;

const SEEDS: Range<u64> = 0..100;

/// Each path's mode, and its contents or target.
type Disk = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn disk(world: &World) -> Disk {
    let found = super::disk(&world.project.path("root")).into_iter();
    found.map(|(path, (mode, _, contents))| (path, (mode, contents))).collect()
}

fn is_part_of(path: &Path, story: &Story) -> bool {
    path.to_str().unwrap().starts_with(story.path.to_str().unwrap())
}

fn is_uncertain(planned: &Value) -> bool {
    !planned["caveat"].is_null() || planned["status"] == "undecided"
}

fn is_pending_command(planned: &Value) -> bool {
    planned["result"].is_null() && !planned["changes"]["cmd"].is_null()
}

fn listed(changes: &Value, key: &str, folder: &Path) -> Vec<PathBuf> {
    let items = changes[key].as_array().cloned().unwrap_or(vec![changes[key].clone()]);
    items.iter().filter_map(Value::as_str).map(|path| folder.join(path)).collect()
}

fn shows_removal(planned: &Value, path: &Path) -> bool {
    listed(&planned["changes"], "removed", Path::new("/")).iter().any(|top| path.starts_with(top))
}

/// Whether a reader of the plan would expect `path` to change. `is_loss` says that contents went.
fn shows(planned: &Value, path: &Path, is_loss: bool) -> bool {
    let (name, changes) = (Path::new(planned["name"].as_str().unwrap()), &planned["changes"]);
    let own = if path == name { changes } else { &changes[path.to_str().unwrap()] };
    if planned["status"] != "would_change" {
        false
    } else if is_loss {
        shows_removal(planned, path)
            || listed(changes, "overwritten", name).iter().any(|it| it == path)
            || own["diff"].as_str().is_some_and(|diff| diff != "New file")
    } else {
        shows_removal(planned, path)
            || name.starts_with(path)
            || !own.is_null()
            || listed(changes, "extracted_files", name).iter().any(|it| it == path)
    }
}

fn listing(disk: &Disk) -> String {
    let line = |(path, (mode, contents)): (&PathBuf, &(u32, Vec<u8>))| {
        format!("{} {mode:o} {:?}\n", path.display(), String::from_utf8_lossy(contents))
    };
    disk.iter().map(line).collect()
}

fn outline(run: &Finished) -> String {
    let fields = ["__id__", "status", "comment", "caveat", "changes"];
    let line = |state: &Value| fields.map(|field| state[field].to_string()).join(" ") + "\n";
    match run.stdout.is_empty() {
        true => run.stderr.clone(),
        false => run.states("local").iter().map(line).chain(["\n".into()]).collect(),
    }
}

/// How often the draws led to something worth checking.
#[derive(Debug, Default)]
struct Tally {
    sure_changes: usize,
    sure_losses: usize,
    stopped_drifts: usize,
    failed_actions: usize,
    late_reactions: usize,
}

fn check(seed: u64, tally: &mut Tally) {
    let mut world = World::draw(&mut Rng::with_seed(seed));
    let (project, before) = (&world.project, disk(&world));
    let plan = project.local(&["plan", "main", "-o", "plan"]).json().run();
    assert_eq!(disk(&world), before, "seed {seed}: the plan wrote");
    let apply = project.saltmarsh(&["apply", "--plan", "plan"]).json().run();
    world.remove_obstacle();
    let after = disk(&world);
    let case = format!(
        "seed {seed}\n{world}\n{}\n{}{}",
        listing(&before),
        outline(&plan),
        outline(&apply)
    );

    let (forecasts, code) = (plan.states("local"), apply.status.code().unwrap());
    match world.meddling {
        Meddling::Nothing if forecasts.iter().any(is_uncertain) => {
            assert!(code == 0 || code == 1, "an unchanged world is stale: {case}");
        }
        Meddling::Nothing => {
            assert_eq!(code, i32::from(!plan.failed("local").is_empty()), "{case}")
        }
        Meddling::Drift(_) => tally.stopped_drifts += usize::from(code == 5),
        Meddling::Obstacle(_) => {
            tally.failed_actions +=
                usize::from(apply.says("not permitted") || apply.says("denied"));
        }
    }

    let drifted = match &world.meddling {
        Meddling::Drift(path) if project.path("meddled").exists() => Some(path),
        _ => None,
    };
    let paths: BTreeSet<&PathBuf> = before.keys().chain(after.keys()).collect();
    let mut must_react = Vec::new();
    for (number, story) in world.stories.iter().enumerate() {
        let planned = Vec::from_iter(story.states.iter().map(|id| plan.state("local", id)));
        let is_sure = !planned.iter().any(|it| is_uncertain(it) || is_pending_command(it));
        let changed = paths.iter().filter(|path| before.get(**path) != after.get(**path));
        for path in changed.filter(|path| is_part_of(path, story) && Some(**path) != drifted) {
            must_react.push(number);
            let old = before.get(*path).filter(|(mode, _)| mode & 0o170_000 == 0o100_000);
            let is_loss =
                old.is_some_and(|(_, old)| after.get(*path).is_none_or(|new| new.1 != *old));
            // A state that names a link works on where that leads.
            let by_link = PathBuf::from(
                path.to_str().unwrap().replace(".elsewhere", "").replace(".target", ""),
            );
            let is_shown =
                planned.iter().any(|it| shows(it, path, is_loss) || shows(it, &by_link, is_loss));
            assert!(is_shown || !is_sure, "the plan did not show {}: {case}", path.display());
            tally.sure_changes += usize::from(is_sure);
            tally.sure_losses += usize::from(is_sure && is_loss);
        }
        if let Some(path) =
            drifted.filter(|path| is_part_of(path, story) && is_sure && !story.has_command)
        {
            let is_kept = after.get(path).is_some_and(|(_, now)| now == BY_HAND.as_bytes());
            // The removal of a folder is held to the names in it, and not to their contents.
            let was_doomed = before.contains_key(path)
                && planned.iter().any(|it| shows_removal(it, path.parent().unwrap()));
            assert!(is_kept || was_doomed, "an edit was lost: {case}");
        }
    }

    must_react.dedup();
    tally.late_reactions += must_react.iter().filter(|story| !world.has_reacted(**story)).count();
    world.keep_only_watchers();
    world.project.local(&["apply", "main"]).run().assert_exit(0);
    for story in must_react {
        assert!(world.has_reacted(story), "nothing reacted to p{story}: {case}");
    }
}

#[test]
fn the_disk_changes_only_as_planned_and_every_change_gets_its_reaction() {
    let seeds = std::env::var("PLAN_SEEDS").map_or(SEEDS, |range| {
        let (first, end) = range.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut tally = Tally::default();
    let fails = |seed: &u64| catch_unwind(AssertUnwindSafe(|| check(*seed, &mut tally))).is_err();
    let failed = Vec::from_iter(seeds.clone().filter(fails).take(10));
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    println!("{tally:?}");
    let Tally { sure_changes, sure_losses, stopped_drifts, failed_actions, late_reactions } = tally;
    let rarest = [sure_losses, stopped_drifts, failed_actions, late_reactions].into_iter().min();
    assert!(sure_changes > seeds.count() && rarest > Some(2), "the worlds are too tame: {tally:?}");
}
