//! `--only` and `--skip`.

use crate::support::{Finished, Lab, Project, local_hosts};

const SITE: &str = "
    folder:
      file.directory: [{name: $ROOT/app}]
    app-config:
      file.managed: [{name: $ROOT/app/config}, {contents: one}, {require: [folder]}]
    app-key:
      file.managed: [{name: $ROOT/key}, {contents: one}]
    binary:
      file.managed: [{name: $ROOT/binary}, {contents: one}]
    restart:
      cmd.wait:
        - name: echo restart >>$ROOT/log
        - watch: [app-config, app-key]
        - require: [binary]
    announce:
      cmd.run: [{name: echo announce >>$ROOT/log}, {onchanges: [restart]}]
    reader:
      cmd.run: [{name: echo reader >>$ROOT/log}, {require: [app-config]}]
";

fn site() -> Project {
    let project = Project::new();
    project.state("main.sls", SITE);
    project
}

fn apply(project: &Project, flags: &[&str]) -> Finished {
    project.local(&["apply", "main"]).args(flags).json().run()
}

fn ids(run: &Finished, host: &str) -> Vec<String> {
    run.states(host).iter().map(|state| state["__id__"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn only_brings_requisites_and_reactions_and_nothing_else() {
    let project = site();
    let run = apply(&project, &["--only", "app-config"]);
    let expected = ["folder", "app-config", "binary", "restart", "announce"];
    run.assert_exit(0).assert_changed("local", &expected);
    assert_eq!(ids(&run, "local"), expected);
    assert_eq!(project.read("root/log"), "restart\nannounce\n");
    assert!(!project.path("root/key").exists());
}

#[test]
fn globs_repeat_and_skip_outweighs_only() {
    let run = apply(&site(), &["--only", "app-*", "--only", "reader", "--skip", "ann*"]);
    run.assert_exit(0);
    assert_eq!(
        ids(&run, "local"),
        ["folder", "app-config", "app-key", "binary", "restart", "reader"]
    );
}

#[test]
fn skip_names_what_depended_on_a_state_and_sets_nothing_off() {
    let project = site();
    apply(&project, &["--skip", "app-*"])
        .assert_exit(0)
        .assert_changed("local", &["folder", "binary", "reader"])
        .assert_says(
            "`app-config` is skipped, and these depend on it: restart (watch), reader (require)",
        );
    apply(&project, &["--skip", "restart", "--skip", "reader"])
        .assert_exit(0)
        .assert_changed("local", &["app-config", "app-key"]);
}

#[test]
fn a_reaction_that_is_left_out_stays_due() {
    let project = site();
    apply(&project, &["--skip", "restart"])
        .assert_exit(0)
        .assert_says("left out, but react to states of this run: restart");
    // A run without the watcher neither pays nor forgets the debt.
    apply(&project, &["--only", "binary"]).assert_exit(0).assert_changed("local", &[]);
    apply(&project, &[]).assert_exit(0).assert_changed("local", &["restart", "announce", "reader"]);
    apply(&project, &[]).assert_exit(0).assert_changed("local", &["reader"]);
}

#[test]
fn a_glob_that_matches_nothing_stops_the_run() {
    let project = site();
    for flag in ["--only", "--skip"] {
        apply(&project, &[flag, "app-confg"])
            .assert_exit(3)
            .assert_says(&format!("`{flag} app-confg` matches the ID of no state"))
            .assert_says("did you mean `app-config`?");
    }
    assert!(!project.path("root/app").exists());
}

#[test]
fn listeners_prereqs_and_rescues_come_along() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        drain:
          cmd.run: [{name: 'true'}, {prereq: [code]}]
        code:
          file.managed: [{name: $ROOT/code}, {contents: one}]
        reload:
          cmd.wait: [{name: 'true'}, {listen: [code]}]
        rescue:
          cmd.run: [{name: 'true'}, {onfail: [code]}]
        other: test.succeed_with_changes
    ",
    );
    apply(&project, &["--skip", "code"]).assert_exit(0).assert_changed("local", &["other"]);
    let run = apply(&project, &["--only", "code"]);
    run.assert_exit(0).assert_changed("local", &["drain", "code", "listener_reload"]);
    assert_eq!(ids(&run, "local"), ["drain", "code", "reload", "rescue", "listener_reload"]);
}

#[test]
fn clean_spares_the_file_of_a_state_that_is_skipped() {
    let project = Project::new();
    project.write("root/etc/managed", "old").write("root/etc/stray", "old").state(
        "main.sls",
        "
        managed:
          file.managed: [{name: $ROOT/etc/managed}, {contents: new}]
        folder:
          file.directory: [{name: $ROOT/etc}, {clean: true}, {require: [{file: managed}]}]
    ",
    );
    apply(&project, &["--skip", "managed"]).assert_exit(0).assert_changed("local", &["folder"]);
    assert_eq!(project.read("root/etc/managed"), "old");
    assert!(!project.path("root/etc/stray").exists());
}

#[test]
fn a_saved_plan_keeps_its_globs() {
    let project = site();
    let flags = ["--only", "app-config", "--skip", "announce"];
    project.local(&["plan", "main", "-o", "plan"]).args(flags).run().assert_exit(2);
    let saved = || project.saltmarsh(&["apply", "--plan", "plan"]);
    let other = saved().args(["--only", "reader"]).run();
    other.assert_exit(3).assert_says("which was made with --only app-config");
    assert!(!project.path("root/app").exists());
    let run = saved().json().run();
    run.assert_exit(0).assert_changed("local", &["folder", "app-config", "binary", "restart"]);
    assert_eq!(project.read("root/log"), "restart\n");
}

#[test]
fn show_graph_is_narrowed_and_show_lowstate_refuses_the_flags() {
    let project = site();
    let show = |what| project.local(&["show", what, "main", "--only", "app-key"]).run();
    show("graph").assert_exit(0).assert_says("restart").assert_never_says("reader");
    let refused = show("lowstate");
    assert!(!refused.status.success(), "{refused}");
    refused.assert_says("`show graph` takes this flag");
}

const FLEET: &str = "
    {% if grains.id == 'h1' %}
    schema:
      file.managed: [{name: {{ pillar.folder }}/schema}, {contents: one}]
    backup: test.succeed_with_changes
    {% else %}
    app:
      test.succeed_with_changes: [{require: [{file: schema, hosts: h1}]}]
    flush:
      test.succeed_with_changes: [{onchanges: [{file: schema, hosts: h1}]}]
    {% endif %}
";

#[test]
fn a_reaction_on_another_host_stays_due() {
    let project = local_hosts(&["h1", "h2"]);
    project.state("main.sls", FLEET).common_pillar("folder: $ROOT");
    let apply = || project.with_roots(&["apply", "main", "--inventory", "roster"]).json();
    let run = apply().args(["--only", "app", "--skip", "flush"]).run();
    run.assert_exit(0).assert_changed("h1", &["schema"]).assert_changed("h2", &["app"]);
    apply()
        .run()
        .assert_exit(0)
        .assert_changed("h1", &["backup"])
        .assert_changed("h2", &["app", "flush"]);
}

#[test]
fn only_follows_reactions_across_real_hosts() {
    let Some(lab) = Lab::up(2) else { return };
    let project = Project::new();
    project.state("main.sls", FLEET).common_pillar("folder: /srv");
    project.on(&lab, &["plan", "main", "--only", "schema", "-o", "plan"]).run().assert_exit(2);
    let run = lab.on_controller(project.saltmarsh(&["apply", "--plan", "plan"])).json().run();
    run.assert_exit(0).assert_changed("h1", &["schema"]).assert_changed("h2", &["flush"]);
    assert_eq!(lab.read("h1", "/srv/schema"), "one\n");
    lab.assert_clean();
}

#[test]
fn the_header_of_a_plan_names_the_globs() {
    let project = crate::support::local_hosts(&["a"]);
    project.state("main.sls", "one: test.succeed_with_changes\ntwo: test.succeed_with_changes\n");
    let plan = project.with_roots(&["plan", "main", "--only", "o*", "--skip", "tw?"]).run();
    let header = plan.assert_exit(2).stdout.split("\n\n").next().unwrap();
    assert!(header.contains("o*") && header.contains("tw?"), "{plan}");
}
