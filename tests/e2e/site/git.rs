//! gitfs remotes, their lock file, and a pillar in git.

use crate::support::{Invocation, Project};

fn commit(project: &Project, branch: &str, files: &[(&str, &str)]) {
    let git = |line: &str| {
        let script = format!("mkdir -p remote && cd remote && git init -q && {line}");
        Invocation::new("sh")
            .args(["-c", &script])
            .in_folder(&project.path(""))
            .run()
            .assert_exit(0);
    };
    git(&format!("(git checkout -q {branch} 2>/dev/null || git checkout -qb {branch})"));
    for (path, text) in files {
        project.write(&format!("remote/{path}"), text);
    }
    git("git add -A && git -c user.name=test -c user.email=test@example.org commit -qm change");
}

#[test]
fn a_remote_stays_at_its_pin_until_lock_moves_it() {
    let project = Project::new();
    let state = "$ROOT/file: {file.managed: [source: 'salt://app/text']}";
    commit(&project, "main", &[("salt/init.sls", state), ("salt/text", "first")]);
    commit(&project, "dev", &[("salt/text", "of dev")]);
    let config = "master: {gitfs_base: main, gitfs_remotes: [remote: [root: salt, mountpoint: 'salt://app']]}";
    project.write("saltmarsh.yaml", config);
    let local = |arguments: &[&str]| project.saltmarsh(arguments).args(["--local"]).run();
    let applied = |flags: &[&str]| {
        local(&[&["apply", "app"], flags].concat()).assert_exit(0);
        project.read("root/file")
    };
    assert_eq!(applied(&["--saltenv", "dev"]), "of dev");
    local(&["plan", "app", "-o", "saved"]).assert_exit(2);

    commit(&project, "main", &[("salt/text", "second")]);
    // Another controller has only the lock file.
    std::fs::remove_dir_all(project.path("records/git")).unwrap();
    assert_eq!(applied(&[]), "first");
    project
        .saltmarsh(&["lock"])
        .run()
        .assert_exit(0)
        .assert_says("remote main: ")
        .assert_never_says("dev");
    project.saltmarsh(&["apply", "--plan", "saved"]).run().assert_exit(5);
    assert_eq!(applied(&[]), "second");

    std::fs::rename(project.path("remote"), project.path("away")).unwrap();
    assert_eq!(applied(&[]), "second");
    let lock = project.read("saltmarsh.lock");
    project.saltmarsh(&["lock"]).run().assert_exit(3).assert_says("git failed on remote");
    assert_eq!(project.read("saltmarsh.lock"), lock);
    project.write("saltmarsh.yaml", &config.replace("main", "master"));
    local(&["apply", "app"]).assert_exit(3).assert_says("no branch or tag `master`");
}

#[test]
fn a_pillar_in_git_follows_its_branch() {
    let project = Project::new();
    project
        .write("saltmarsh.yaml", "master: {ext_pillar: [git: ['master remote': [root: pillar]]]}");
    for value in [1, 2] {
        let data = format!("value: {value}");
        commit(
            &project,
            "master",
            &[("pillar/top.sls", "base: {'*': [data]}"), ("pillar/data.sls", &data)],
        );
        assert_eq!(super::pillar(&project, &[])["value"], value);
    }
}

#[test]
fn a_lock_of_version_1_opens() {
    let project = Project::new();
    commit(&project, "master", &[("top.sls", "")]);
    project.write("saltmarsh.yaml", "master: {gitfs_remotes: [remote]}");
    project.write("saltmarsh.lock", include_str!("../../formats/lock-1.json"));
    let moved = project.saltmarsh(&["lock"]).run();
    moved
        .assert_exit(0)
        .assert_says("remote master: 0123456789ab -> ")
        .assert_says("remote tag v1: gone");
}
