use crate::support::{Finished, Lab, Project, local_hosts, wait_until};

const MAIN: &str = "
    first:
      file.managed: [{name: '$ROOT/{{ grains.id }}/first'}, {source: salt://first}, {makedirs: true}]
    second:
      file.managed: [{name: '$ROOT/{{ grains.id }}/second'}, {contents_pillar: greeting}, {show_changes: false}]
    steady:
      file.managed: [{name: '$ROOT/{{ grains.id }}/steady'}, {contents: steady}]
";

fn planned() -> Project {
    let project = local_hosts(&["a", "b"]);
    project.state("main.sls", MAIN).state("first", "1\n").common_pillar("greeting: hello");
    for host in ["a", "b"] {
        project
            .write(&format!("root/{host}/second"), "old\n")
            .write(&format!("root/{host}/steady"), "steady\n");
    }
    project.with_roots(&["plan", "main", "-o", "plan"]).run().assert_exit(2);
    project
}

fn apply(project: &Project) -> Finished {
    project.saltmarsh(&["apply", "--plan", "plan"]).run()
}

#[test]
fn whatever_has_moved_is_named_and_nothing_is_changed() {
    let edits = [
        ("root/b/second", "edited\n", "b: second has drifted"),
        ("root/b/steady", "edited\n", "b: steady has drifted"),
        ("root/b/first", "1\n", "b: first has drifted"),
        ("states/main.sls", &format!("{MAIN}\n    # a remark"), "states/main.sls has been edited"),
        ("states/first", "2\n", "states/first has been edited"),
        ("pillar/common.sls", "greeting: bye", "pillar/common.sls has been edited"),
        ("roster", "[all]\na ansible_connection=local\n", "roster has been edited"),
        ("saltmarsh.yaml", "pillar: {extra: 1}", "a, b: the pillar `extra` has changed"),
        ("host_vars/b.yml", "greeting: x\nown: 1", "b: the pillar `own` has changed"),
    ];
    for (file, text, message) in edits {
        let project = planned();
        project.write(file, text);
        apply(&project).assert_exit(5).assert_says(message).assert_says("nothing was changed");
        assert!(!project.path("root/a/first").exists(), "{file}");
    }
}

#[test]
fn a_plan_applies_once_from_any_folder_and_no_controller_can_replay_it() {
    let project = planned();
    project
        .saltmarsh(&["apply", "--plan", "../plan"])
        .in_folder(&project.path("root"))
        .run()
        .assert_exit(0);
    assert_eq!(project.read("root/b/second"), "hello\n");
    apply(&project).assert_exit(5).assert_says("already been applied");

    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.state("main.sls", "echo once >>/log: cmd.run");
    project.on(&lab, &["plan", "main", "-o", "plan"]).run().assert_exit(2);
    let from = |controller| {
        let apply = project
            .saltmarsh(&["apply", "--plan", "plan"])
            .env("SALTMARSH_STATE_DIR", project.path(controller));
        lab.on_controller(apply).args(["--connect-timeout", "3"]).run()
    };
    lab.cut("h1");
    from("one").assert_exit(4).assert_says("not every host could be checked");
    lab.heal("h1");
    from("one").assert_exit(0);
    from("another").assert_exit(5).assert_says("already been applied");
    assert_eq!(lab.read("h1", "/log"), "once\n");
    lab.assert_clean();
}

#[test]
fn drift_in_the_middle_of_a_run_stops_it_before_the_unplanned_change() {
    for (file, message) in [
        ("changing", "has changed since the plan was made"),
        ("steady", "which the plan did not announce"),
    ] {
        let project = Project::new();
        project.write("root/changing", "old\n").write("root/steady", "steady\n").state(
            "main.sls",
            "
            pause:
              cmd.run: [{name: 'touch $ROOT/started; until test -e $ROOT/go; do sleep 0.05; done'}]
            changing:
              file.managed: [{name: $ROOT/changing}, {contents: new}]
            steady:
              file.managed: [{name: $ROOT/steady}, {contents: steady}]
            $ROOT/last: file.touch
        ",
        );
        project.local(&["plan", "main", "-o", "plan"]).run().assert_exit(2);
        let running = project.saltmarsh(&["apply", "--plan", "plan"]).json().spawn();
        wait_until("the run has begun", || project.path("root/started").exists());
        project.write(&format!("root/{file}"), "by hand\n").write("root/go", "");

        running.wait().assert_exit(5).assert_comment("local", file, message);
        assert_eq!(project.read(&format!("root/{file}")), "by hand\n");
        assert!(!project.path("root/last").exists());
    }
}

#[test]
fn a_damaged_or_newer_plan_is_refused() {
    let project = planned();
    let whole = project.read("plan");
    for (text, message) in [
        (whole[..whole.len() / 2].to_owned(), "plan is damaged: it is cut short"),
        (String::new(), "plan is damaged"),
        (whole.replace("would_change", "unchanged"), "do not match its checksum"),
        (whole.replace("\"version\":1", "\"version\":2"), "needs a newer saltmarsh"),
        ("base: {}".to_owned(), "plan is not a saltmarsh plan"),
    ] {
        project.write_bytes("plan", text.as_bytes());
        apply(&project).assert_exit(3).assert_says(message);
        project.saltmarsh(&["show", "plan", "plan"]).run().assert_exit(3).assert_says(message);
    }
    assert!(!project.path("root/a/first").exists());
}

#[test]
fn a_plan_is_saved_through_a_link() {
    let project = planned();
    let before = project.read("plan");
    std::os::unix::fs::symlink("plan", project.path("link")).unwrap();
    let public = std::os::unix::fs::PermissionsExt::from_mode(0o644);
    std::fs::set_permissions(project.path("plan"), public).unwrap();
    project.with_roots(&["plan", "main", "-o", "link"]).run().assert_exit(2);
    assert!(project.path("link").is_symlink());
    let mode = std::os::unix::fs::MetadataExt::mode(&project.path("plan").metadata().unwrap());
    assert_eq!(mode & 0o777, 0o600);
    assert_ne!(project.read("plan"), before);
    apply(&project).assert_exit(0);
}

#[test]
fn confirm_shows_the_plan_and_applies_only_on_yes() {
    let project = planned();
    let confirm =
        |answer: &str| project.with_roots(&["apply", "main", "--confirm"]).stdin(answer).run();
    for answer in ["", "\n", "no\n"] {
        confirm(answer).assert_exit(130).assert_says("~ first").assert_says("Apply this plan?");
        assert!(!project.path("root/a/first").exists());
    }
    confirm("y\n").assert_exit(0);
    assert_eq!(project.read("root/a/first"), "1\n");
    confirm("").assert_exit(0).assert_never_says("Apply this plan?");
}

#[test]
fn confirm_notices_drift_while_it_was_asking() {
    let project = planned();
    let answer_late = "(until test -e go; do sleep 0.05; done; echo y) | \"$@\"";
    let running = project
        .with_roots(&["apply", "main", "--confirm"])
        .under(["sh", "-c", answer_late, "sh"])
        .spawn();
    running.wait_for_output("Apply this plan?");
    project.write("root/a/steady", "by hand\n").write("go", "");
    running.wait().assert_exit(5).assert_says("a: steady has drifted");
    assert!(!project.path("root/b/first").exists());
}
