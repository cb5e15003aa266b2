//! Draws a disk, the states for it, and what goes wrong during the run.

use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::plans::property::{litter, pick, story};
use crate::support::Project;

pub const BY_HAND: &str = "by hand\n";
/// What the archive and the source folder hold.
const MEMBERS: [&str; 4] = ["child", "other", "sub/deep", "sub/last"];

/// The states that work on one path, and on the paths that extend its name.
pub struct Story {
    pub path: PathBuf,
    pub states: Vec<String>,
    pub has_command: bool,
}

/// What a script does in the middle of the run. The plan cannot see into it.
#[derive(Debug, PartialEq)]
pub enum Meddling {
    Nothing,
    /// Writes [`BY_HAND`] there.
    Drift(PathBuf),
    /// Makes the action on this path fail.
    Obstacle(PathBuf),
}

pub struct World {
    pub project: Project,
    pub stories: Vec<Story>,
    pub meddling: Meddling,
    states: Map<String, Value>,
}

impl World {
    pub fn draw(rng: &mut Rng) -> Self {
        let project = Project::new();
        for member in MEMBERS {
            project.state(&format!("tree/{member}"), "shipped\n");
        }
        let mut tar = Command::new("tar");
        tar.args(["cf", "../tree.tar", "child", "other", "sub"]);
        assert!(tar.current_dir(project.path("states/tree")).status().unwrap().success());
        project.write("flaky", "test -e \"$0.$1\" || ! touch \"$0.$1\"\n");
        project.write("react", "touch \"$0.$1\"\n");

        let mut world =
            Self { project, stories: Vec::new(), meddling: Meddling::Nothing, states: Map::new() };
        let count = rng.usize(2..6);
        let meddles_before = rng.bool().then(|| rng.usize(..count));
        for number in 0..count {
            if meddles_before == Some(number) {
                let line = format!("sh {}", world.project.path("meddle").display());
                world.add("meddle", "cmd.run", json!({"name": line}));
            }
            world.draw_story(rng, number, count);
        }
        if let Some(first) = meddles_before {
            world.draw_meddling(rng, first);
        }
        world.save();
        world
    }

    /// Leaves only the watchers, so that nothing keeps them from what is still due.
    pub fn keep_only_watchers(&mut self) {
        for (_, state) in self.states.iter_mut().filter(|(id, _)| !id.starts_with("react")) {
            *state = json!({"test.nop": []});
        }
        self.save();
    }

    pub fn has_reacted(&self, story: usize) -> bool {
        self.project.path(&format!("react.{story}")).exists()
    }

    pub fn remove_obstacle(&self) {
        if let Meddling::Obstacle(_) = self.meddling {
            Command::new("sh").arg(self.project.path("mend")).output().unwrap();
        }
    }

    fn draw_story(&mut self, rng: &mut Rng, number: usize, count: usize) {
        let path = self.project.path(&format!("root/p{number}"));
        let name = path.to_str().unwrap();
        litter(rng, &path, 2);
        if path.is_dir() && rng.bool() {
            litter(rng, &path.join("sub"), 0);
            litter(rng, &path.join("stray"), 1);
        }
        let mut steps = Vec::new();
        if rng.usize(..4) == 0 {
            litter(rng, &path.with_extension("spare"), 2);
            let (from, to) = pick(rng, &[(".spare", ""), ("", ".spare")]);
            let line = format!("mv -T {name}{from} {name}{to}; touch {name}.moved");
            steps.push(("cmd.run", json!({"name": line, "creates": format!("{name}.moved")})));
        }
        for _ in 0..pick(rng, &[1, 1, 1, 2]) {
            steps.extend(match rng.usize(..5) {
                0 => vec![("file.recurse", json!({"name": name, "source": "salt://tree", "clean": rng.bool()}))],
                1 => {
                    let mut arguments = json!({"name": name, "source": "salt://tree.tar", "enforce_toplevel": false});
                    arguments[pick(rng, &["force", "clean", "overwrite"])] = rng.bool().into();
                    vec![("archive.extracted", arguments)]
                }
                _ => story(rng, name),
            });
        }

        let has_command = steps.iter().any(|(function, _)| *function == "cmd.run");
        let mut states = Vec::new();
        for (function, mut arguments) in steps {
            let id = format!("s{}", self.states.len());
            self.draw_options(rng, &id, count, &mut arguments);
            self.add(&id, function, arguments);
            states.push(id);
        }
        let line = format!("sh {} {number}", self.project.path("react").display());
        let (function, requisite) = pick(rng, &[("cmd.wait", "watch"), ("cmd.run", "onchanges")]);
        self.add(&format!("react{number}"), function, json!({"name": line, requisite: states}));
        self.stories.push(Story { path, states, has_command });
    }

    fn draw_options(&self, rng: &mut Rng, id: &str, stories: usize, arguments: &mut Value) {
        let end = pick(rng, &["", "/child", ".moved"]);
        let looked_at = self.project.path(&format!("root/p{}{end}", rng.usize(..stories)));
        match rng.usize(..14) {
            0 => arguments["onlyif"] = format!("test -e {}", looked_at.display()).into(),
            1 => arguments["unless"] = format!("test -e {}", looked_at.display()).into(),
            2 => arguments["creates"] = json!(looked_at),
            _ => {}
        }
        arguments["parallel"] = (rng.usize(..4) == 0).into();
        if rng.usize(..5) == 0 {
            arguments["retry"] = json!({"attempts": 3, "interval": 0});
            if rng.bool() {
                arguments["check_cmd"] =
                    format!("sh {} {id}", self.project.path("flaky").display()).into();
            }
        }
        let earlier = Vec::from_iter(self.states.keys().filter(|id| id.starts_with('s')));
        if !earlier.is_empty() && rng.usize(..5) == 0 {
            arguments[pick(rng, &["require", "watch", "onchanges"])] = json!([pick(rng, &earlier)]);
        }
    }

    fn draw_meddling(&mut self, rng: &mut Rng, first_story: usize) {
        let drifts = rng.bool();
        let inside = MEMBERS.into_iter().chain(["sub", "stray", "child/child"]);
        let places = self.stories[first_story..].iter().flat_map(|story| {
            inside.clone().map(|it| story.path.join(it)).chain(vec![story.path.clone(); 3])
        });
        // A script can put a file only in a folder, and not in the place of one.
        let is_within_reach = |it: &PathBuf| {
            it.parent().is_some_and(Path::is_dir) && !it.is_symlink() && !(drifts && it.is_dir())
        };
        let Some(target) = rng.choice(Vec::from_iter(places.filter(is_within_reach))) else {
            self.project.write("meddle", "");
            return;
        };
        let (path, folder) = (target.display(), target.parent().unwrap().display());
        let done = self.project.path("meddled");
        let root = self.project.path("root");
        let (script, meddling) = if drifts {
            let script =
                format!("test ! -L {path} && echo by hand >{path} && touch {}", done.display());
            (script, Meddling::Drift(target.clone()))
        } else if rustix::process::geteuid().is_root() {
            self.project.write("mend", &format!("chattr -R -i {}", root.display()));
            (format!("chattr +i {path} || chattr +i {folder}"), Meddling::Obstacle(target.clone()))
        } else {
            self.project.write("mend", &format!("chmod u+w {folder}"));
            (format!("chmod u-w {folder}"), Meddling::Obstacle(target.clone()))
        };
        self.project.write("meddle", &format!("{script}; true\n"));
        self.meddling = meddling;
    }

    fn add(&mut self, id: &str, function: &str, arguments: Value) {
        let arguments =
            arguments.as_object().unwrap().iter().map(|(name, value)| json!({name: value}));
        self.states.insert(id.into(), json!({function: arguments.collect::<Value>()}));
    }

    fn save(&self) {
        self.project.state("main.sls", &format!("#!json\n{}", Value::from(self.states.clone())));
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.remove_obstacle();
    }
}

impl std::fmt::Display for World {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.states.iter().try_for_each(|(id, state)| writeln!(out, "{id}: {state}"))?;
        write!(out, "{:?}", self.meddling)
    }
}
