//! `fire_event`, slots, `reload_pillar` and accumulators, beyond what the conformance cases compare.

use serde_json::Value;

use crate::support::Project;

#[test]
fn fire_event_is_a_line_in_the_record() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        named: {test.succeed_with_changes: [fire_event: true]}
        tagged: {test.fail_without_changes: [fire_event: my/tag]}
        silent: {test.nop: [fire_event: false]}
        ",
    );
    project.local(&["apply", "main"]).json().run().assert_failed("local", &["tagged"]);
    let record = std::fs::read_dir(project.path("records/runs")).unwrap().next().unwrap().unwrap();
    let run = record.path().file_stem().unwrap().display().to_string();
    let text = std::fs::read_to_string(record.path()).unwrap();
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let fired = lines
        .filter_map(|it| Some(format!("{} {}", it.get("fired")?["tag"], it["fired"]["result"])));
    let expected = |end| format!("\"salt/state_result/{run}/local/{end}");
    assert_eq!(Vec::from_iter(fired), ["named\" true", "my/tag\" false"].map(expected));
    project
        .saltmarsh(&["runs", "show", &run])
        .run()
        .assert_says("tagged")
        .assert_never_says("damaged");
}

#[test]
fn a_slot_or_an_accumulator_that_cannot_work_fails_its_state() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        malformed: {cmd.run: [name: '__slot__:salt:test.echo']}
        unknown: {cmd.run: [name: '__slot__:salt:no.such()']}
        mistyped: {file.managed: [name: $ROOT/a, mode: '__slot__:salt:test.echo(x)']}
        absent: {file.managed: [name: $ROOT/a, user: '__slot__:salt:user.info(root).nope']}
        guard: {test.nop: [onlyif: '__slot__:salt:test.echo(true)']}
        orphan: {file.accumulated: [filename: $ROOT/b, text: x]}
        guarded: {file.accumulated: [filename: $ROOT/b, text: x, onlyif: 'false', require_in: [b]]}
        b: {file.managed: [name: $ROOT/b]}
        ",
    );
    let run = project.local(&["apply", "main"]).json().run();
    let ids = ["malformed", "unknown", "mistyped", "absent", "guard", "orphan", "guarded", "b"];
    run.assert_failed("local", &ids).assert_comment("local", "absent", "has no `nope`");
    assert_eq!(project.path("root").read_dir().unwrap().count(), 0);
}

#[test]
fn a_templated_folder_copies_its_binary_files_and_versions_compare() {
    let (project, logo) = (Project::new(), b"\x89PNG\0{{ \xff");
    project.write_bytes("states/site/logo.png", logo);
    project.write("states/site/index", "{{ salt['pkg.version_cmp']('1.10', '1.9') }}");
    project
        .state("main.sls", "$ROOT/site: {file.recurse: [source: 'salt://site', template: jinja]}");
    project.local(&["apply", "main"]).run().assert_exit(0);
    assert_eq!(project.read("root/site/index"), "1");
    assert_eq!(std::fs::read(project.path("root/site/logo.png")).unwrap(), logo);
    project.write_bytes("states/site/latin", b"\xfc {{ 1 }}");
    project.local(&["apply", "main"]).run().assert_exit(1).assert_says("UTF-8");
}
