//! Random trees of real states, many of which fail. The host crate tries far more disks, and kills.

use fastrand::Rng;

use super::run;
use crate::support::{Invocation, Project, local_hosts};

fn tree(random: &mut Rng) -> String {
    let state = |number| {
        let mut path = || {
            let names = (0..random.usize(1..4)).map(|_| ["/a", "/b"][random.usize(..2)]);
            format!("$ROOT{}", names.collect::<String>())
        };
        let (name, other, mode) = (path(), path(), ["0700", "0755", "0711"][random.usize(..3)]);
        let (function, more) = match random.usize(..9) {
            0 | 1 => (
                "managed",
                format!("{{contents: n{number}}}, {{mode: '{mode}'}}, {{makedirs: true}}"),
            ),
            2 => (
                "directory",
                format!("{{mode: '{mode}'}}, {{recurse: [mode]}}, {{makedirs: true}}"),
            ),
            3 => ("directory", "{clean: true}, {force: true}".into()),
            4 => ("symlink", format!("{{target: {other}}}, {{force: true}}")),
            5 => ("append", format!("{{text: n{number}}}")),
            6 => ("rename", format!("{{source: {other}}}, {{force: true}}")),
            7 => ("copy", format!("{{source: {other}}}, {{force: true}}")),
            _ => ("absent", String::new()),
        };
        format!("s{number}: {{file.{function}: [{{name: {name}}}, {more}]}}\n")
    };
    (0..12).map(state).collect()
}

fn picture(project: &Project) -> String {
    let script =
        "find . -printf '%p %M %U:%G %l\\n' | sort; find . -type f -exec cksum {} + | sort";
    let listing = Invocation::new("sh").args(["-c", script]).in_folder(&project.path("root")).run();
    listing.assert_exit(0).stdout.clone()
}

#[test]
fn random_trees_are_undone_and_so_are_their_undos() {
    for seed in 0..std::env::var("UNDO_SEEDS").map_or(6, |it| it.parse().unwrap()) {
        let (project, random) = (local_hosts(&["h"]), &mut Rng::with_seed(seed));
        project.state("disk.sls", &tree(random)).state("main.sls", &tree(random));
        run(&project, &["apply", "disk"]);
        let start = picture(&project);
        run(&project, &["apply", "main"]).assert_says(" changed");
        let applied = picture(&project);
        if applied == start {
            continue;
        }
        project.saltmarsh(&["undo", "--confirm"]).stdin("y\n").run().assert_exit(0);
        assert_eq!(picture(&project), start, "seed {seed}");
        run(&project, &["undo"]).assert_exit(0);
        assert_eq!(picture(&project), applied, "seed {seed}");
    }
}
