//! `undo` and `on_failure`.

mod choice;
mod faults;
mod fleets;
mod on_failure;
mod one_host;
mod trees;

use std::path::PathBuf;

use crate::support::{Finished, Project};

fn run(project: &Project, arguments: &[&str]) -> Finished {
    project.saltmarsh(arguments).run()
}

/// The ids that the hosts remember, the newest first.
fn remembered(project: &Project) -> Vec<String> {
    let runs = project.saltmarsh(&["runs", "list", "--hosts"]).json().run().assert_exit(0).json();
    runs.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect()
}

/// The lines of `$ROOT/log` since the last call, joined by commas.
fn logged(project: &Project) -> String {
    let text = std::fs::read_to_string(project.path("root/log")).unwrap_or_default();
    project.write("root/log", "");
    Vec::from_iter(text.lines()).join(", ")
}

fn history_of(project: &Project, host: &str) -> PathBuf {
    project.path(&format!("records/hosts/{}/history", saltmarsh_model::Digest::of(host)))
}
