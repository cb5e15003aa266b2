//! Random trees on random disks: the plan writes nothing, the apply does just what it said, and the
//! next plan is empty.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::disk;
use crate::support::Project;

const SEEDS: u64 = 60;
pub const TEXTS: [&str; 4] = ["", "key = 1\n", "one\nkey = 2\ntwo\n", "no newline"];

pub fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

pub fn litter(rng: &mut Rng, path: &Path, depth: u32) {
    match rng.usize(..5) {
        0 | 1 => fs::write(path, pick(rng, &TEXTS)).unwrap(),
        2 => fs::create_dir(path).unwrap(),
        3 => return symlink(path.with_extension("elsewhere"), path).unwrap(),
        _ => return,
    }
    let mode = if path.is_dir() { pick(rng, &[0o700, 0o755]) } else { pick(rng, &[0o600, 0o644]) };
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    if path.is_dir() && depth > 0 {
        litter(rng, &path.join("child"), depth - 1);
    }
}

/// States for one path. They build on each other, and do not fight.
pub fn story(rng: &mut Rng, path: &str) -> Vec<(&'static str, Value)> {
    let (text, mode, child) =
        (pick(rng, &TEXTS), pick(rng, &["0600", "0640", "0644"]), format!("{path}/child"));
    let edit = (
        "file.replace",
        json!({"name": path, "pattern": "^key = .*", "repl": "key = 9", "append_if_not_found": true, "backup": false}),
    );
    let append = ("file.append", json!({"name": path, "text": "appended"}));
    match rng.usize(..9) {
        0 => vec![("file.managed", json!({"name": path, "contents": text, "mode": mode}))],
        1 => vec![
            ("file.managed", json!({"name": path, "contents": text, "replace": false})),
            append,
            edit,
        ],
        2 => vec![
            append,
            edit,
            ("file.managed", json!({"name": path, "mode": mode, "replace": false})),
        ],
        3 => vec![("file.absent", json!({"name": path})), ("file.missing", json!({"name": child}))],
        4 => vec![(
            "file.symlink",
            json!({"name": path, "target": format!("{path}.target"), "force": rng.bool()}),
        )],
        5 => vec![
            ("file.directory", json!({"name": path, "mode": "0750", "force": rng.bool()})),
            ("file.managed", json!({"name": child, "contents": text, "mode": mode})),
        ],
        6 => vec![(
            "file.managed",
            json!({"name": format!("{child}/child"), "contents": text, "makedirs": true}),
        )],
        7 => vec![(
            "cmd.run",
            json!({"name": format!("touch {path}.done"), "creates": format!("{path}.done")}),
        )],
        _ => vec![("file.directory", json!({"name": path, "clean": true}))],
    }
}

fn random_project(rng: &mut Rng) -> Project {
    let project = Project::new();
    let mut states = Map::new();
    for number in 0..rng.usize(2..7) {
        let path = project.path(&format!("root/p{number}"));
        litter(rng, &path, 2);
        for (function, mut arguments) in story(rng, path.to_str().unwrap()) {
            if !states.is_empty() && rng.usize(..3) == 0 {
                arguments[pick(rng, &["require", "watch"])] =
                    json!([format!("s{}", rng.usize(..states.len()))]);
            }
            let arguments =
                arguments.as_object().unwrap().iter().map(|(name, value)| json!({name: value}));
            states.insert(
                format!("s{}", states.len()),
                json!({function: arguments.collect::<Value>()}),
            );
        }
    }
    let trigger = format!("s{}", rng.usize(..states.len()));
    states.insert("react".into(), json!({"cmd.run": [{"name": "true"}, {"onchanges": [trigger]}]}));
    project.state("main.sls", &format!("#!json\n{}", Value::from(states)));
    project
}

#[test]
fn the_apply_does_just_what_the_plan_said() {
    let (mut changes, mut failures) = (0, 0);
    for seed in 0..SEEDS {
        let project = random_project(&mut Rng::with_seed(seed));
        let before = disk(&project.path("root"));
        let plan = project.local(&["plan", "main", "-o", "plan"]).json().run();
        assert_eq!(disk(&project.path("root")), before, "seed {seed}: the plan wrote");

        let apply = project.saltmarsh(&["apply", "--plan", "plan"]).json().run();
        apply.assert_exit(i32::from(
            !plan.failed("local").is_empty() || !apply.failed("local").is_empty(),
        ));
        for (planned, done) in plan.states("local").iter().zip(apply.states("local")) {
            if planned["caveat"].is_null()
                && planned["status"] != "undecided"
                && done["status"] != "blocked"
            {
                let expected =
                    planned["status"].as_str().unwrap().replace("would_change", "changed");
                assert_eq!(done["status"], expected, "seed {seed}: {planned:#} {done:#}");
                let is_command =
                    planned["name"].as_str().is_some_and(|name| !name.starts_with('/'));
                assert!(
                    is_command || done["changes"] == planned["changes"],
                    "seed {seed}: {planned:#} {done:#}"
                );
            }
        }
        let next = project.local(&["plan", "main"]).json().run();
        assert_eq!(next.changed("local"), [""; 0], "seed {seed}: {next}");
        (changes, failures) =
            (changes + apply.changed("local").len(), failures + apply.failed("local").len());
    }
    assert!(
        changes > 2 * SEEDS as usize && failures > 0,
        "the trees are too tame: {changes}, {failures}"
    );
}
