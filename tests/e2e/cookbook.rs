//! The recipes of docs/cookbook.md.

use crate::support::{Invocation, Project, repository};

fn blocks(language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(repository("docs/cookbook.md")).unwrap();
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(Into::into)
        .collect()
}

fn project() -> (Project, Vec<String>) {
    let (project, mut names) = (Project::new(), Vec::new());
    for block in blocks("yaml") {
        let path = block.lines().next().unwrap().strip_prefix("# ").expect("it names no file");
        project.write(path, &block);
        names.extend(path.strip_prefix("states/").map(|it| it.replace(".sls", "")));
    }
    (project, names)
}

#[test]
fn every_recipe_compiles() {
    let (project, names) = project();
    assert_eq!(names, ["release", "migrate", "deploy", "patch", "password"]);
    for name in names {
        let check = project.saltmarsh(&["check", &name]).run();
        check.assert_exit(0).assert_says("0 errors, 0 warnings");
    }
}

/// Its own ssh refuses every host, so a command that is understood gets as far as exit 4.
#[test]
fn every_command_is_understood() {
    let (project, _) = project();
    project.write_executable("bin/ssh", "#!/bin/sh\necho 'Connection refused' >&2\nexit 255\n");
    let program = std::path::Path::new(env!("CARGO_BIN_EXE_saltmarsh")).parent().unwrap();
    let path = format!("{}:{}:/usr/bin:/bin", project.path("bin").display(), program.display());
    for line in blocks("sh").concat().lines() {
        let command = line.split(" || ").next().unwrap();
        let shell = Invocation::new("sh").args(["-c", command]).in_folder(&project.path(""));
        let run = shell.env("PATH", &path).env("HOME", project.path("home")).run();
        run.assert_exit(if command.contains(" check ") { 0 } else { 4 });
    }
}
