//! What a plan tells its reviewer.

use crate::support::{Lab, Project, local_hosts};

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { panic!("no {part:?} next in {text}") };
        rest = after;
    }
}

#[test]
fn a_new_file_is_shown_in_every_format_unless_it_must_stay_hidden() {
    let project = Project::new();
    project.common_pillar("token: unseen-1\nother: unseen-2\ndata: {a: unseen-3}").state(
        "main.sls",
        r#"
        $ROOT/rules: {file.managed: [contents: "allow 22\n<deny> all"]}
        $ROOT/quiet: {file.managed: [contents: unseen-0, show_changes: false]}
        $ROOT/token: {file.managed: [contents_pillar: token]}
        $ROOT/other: {file.managed: [contents: {{ pillar.other }}]}
        $ROOT/data: {file.serialize: [dataset_pillar: data, serializer: json]}
        $ROOT/key: {file.managed: [contents: "-----BEGIN PRIVATE KEY-----\nunseen-4"]}
        "#,
    );
    let plan = project.local(&["plan", "main", "-o", "plan"]).run();
    plan.assert_exit(2).assert_says("+allow 22\n      +<deny> all\n");
    for why in ["show_changes is false", "they come from pillar", "they hold a private key"] {
        plan.assert_says(&format!("hidden, as {why}"));
    }
    assert!(!project.read("plan").contains("unseen"));
    for format in ["text", "json", "yaml", "markdown", "html"] {
        let shown = project.saltmarsh(&["show", "plan", "plan", "--out", format]).run();
        shown.assert_exit(0).assert_says("allow 22").assert_never_says("unseen");
    }
    let applied = project.saltmarsh(&["apply", "--plan", "plan"]).json().run();
    let changes = &applied.assert_exit(0).assert_never_says("unseen").states("local")[0]["changes"];
    assert_eq!(changes["diff"], "New file");
    assert_eq!(changes["contents"], "allow 22\n<deny> all\n");
}

#[test]
fn a_file_is_shown_even_if_its_folder_is_yet_to_come() {
    let project = Project::new();
    project.common_pillar("token: unseen-1").state("tree/a", "in a tree");
    project.state("tree/b", "unseen-1").state(
        "main.sls",
        "
        install: {cmd.run: [name: mkdir -p $ROOT/etc/app]}
        $ROOT/etc/app/rules: {file.managed: [contents: allow 22]}
        $ROOT/etc/app/data: {file.serialize: [dataset: {port: 81}]}
        $ROOT/etc/app/quiet: {file.managed: [contents: unseen-0, show_changes: false]}
        $ROOT/etc/app/token: {file.managed: [contents: {{ pillar.token }}]}
        $ROOT/etc/app/tree: {file.recurse: [source: salt://tree, makedirs: false]}
        ",
    );
    let plan = project.local(&["plan", "main", "-o", "plan"]).run();
    let parts = ["known after install", "The file to write:", "+allow 22", "81", "+in a tree"];
    assert_in_order(&plan.assert_exit(2).stdout, &parts);
    assert!(!project.read("plan").contains("unseen"));
    project.saltmarsh(&["apply", "--plan", "plan"]).run().assert_exit(0);
}

#[test]
fn the_header_names_the_inventory_the_target_and_the_overrides() {
    let project = local_hosts(&["db", "web"]);
    project.state("main.sls", "a: test.succeed_with_changes");
    let pillar = r#"{"release": "v2.1", "db": {"password": "hunter2"}}"#;
    let flags = ["main", "-t", "w*", "--pillar", pillar, "--batch", "1"];
    let mut shown = vec![project.with_roots(&["plan", "-o", "plan"]).args(flags).run()];
    project.with_roots(&["apply"]).args(flags).run().assert_exit(0);
    for format in ["text", "markdown", "html"] {
        for command in [&["show", "plan", "plan"][..], &["runs", "show"]] {
            shown.push(project.saltmarsh(command).args(["--out", format]).run());
        }
    }
    let parts = ["inventory", "roster", "target", "w*", "--pillar", "v2.1", "********", "--batch"];
    for run in shown {
        assert_in_order(&run.assert_never_says("hunter2").stdout, &parts);
    }
    let json = project.with_roots(&["plan"]).args(flags).json().run();
    assert_in_order(&json.stderr, &parts);
    assert_eq!(Vec::from_iter(json.json().as_object().unwrap().keys()), ["web"]);
}

#[test]
fn changes_are_listed_in_their_order_across_hosts() {
    let project = local_hosts(&["web1", "web2", "db"]);
    project.state(
        "main.sls",
        "
        {% if grains.id == 'db' %}
        db-first: test.succeed_with_changes
        {% endif %}
        everywhere: test.succeed_with_changes
        {% if grains.id == 'db' %}
        migrate: test.succeed_with_changes
        {% else %}
        deploy: {test.succeed_with_changes: [require: [{test: migrate, hosts: db}]]}
        {% endif %}
        at-last: test.succeed_with_changes
        ",
    );
    let plan = project.with_roots(&["plan", "main"]).run();
    let parts = ["~ db-first", "(3 hosts)", "~ everywhere", "~ migrate", "~ deploy", "~ at-last"];
    assert_in_order(&plan.assert_exit(2).stdout, &parts);
    assert_eq!(plan.stdout.matches("~ ").count(), 5, "{plan}");
}

#[test]
fn a_state_that_may_yet_change_is_not_counted_or_drawn_as_unchanged() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        prepare: {cmd.run: [name: 'true']}
        guarded: {cmd.run: [name: 'true', onlyif: 'false']}
        ",
    );
    let plan = project.local(&["plan", "main"]);
    plan.run().assert_says("? guarded").assert_says("1 to change, 1 not known yet\n");
    let page = plan.args(["--out", "html"]).run();
    page.assert_says("<g class=\"wait\"><title>guarded").assert_never_says("unchanged)");
}

#[test]
fn a_plan_says_why_and_names_the_package_that_may_bring_a_service() {
    let Some(lab) = Lab::with_systemd(1) else { return };
    lab.write("h1", "/etc/systemd/system/app.service", "[Service]\nExecStart=/bin/sleep 999\n");
    lab.sh("h1", "systemctl daemon-reload && systemctl start app");
    lab.stock(&["nginx-light"]);
    let project = Project::new();
    project.state(
        "main.sls",
        "
        app-config: {file.managed: [name: /srv/app.conf, contents: new]}
        app: {service.running: [watch: [file: app-config]]}
        reindex: {cmd.run: [name: 'true', onchanges: [file: app-config]]}
        web-server: {pkg.installed: [name: nginx-light]}
        unrelated: {cmd.run: [name: 'true']}
        nginx: service.running
        ",
    );
    let plan = project.on(&lab, &["plan", "main"]).run();
    plan.assert_exit(2).assert_says("restart app, as app-config changes\n");
    plan.assert_says("known after web-server").assert_never_says("after unrelated");
    assert_eq!(plan.stdout.matches("as app-config changes").count(), 2, "{plan}");
    assert_eq!(plan.stdout.matches("restart").count(), 1, "{plan}");
}

#[test]
fn a_plan_that_fails_does_not_invite_an_apply() {
    let project = Project::new();
    project.state("main.sls", "a: test.succeed_with_changes\nb: test.fail_without_changes");
    let plan = project.local(&["plan", "main", "-o", "plan"]).run();
    plan.assert_exit(1).assert_says("this plan fails").assert_never_says("apply --plan");
    let asked = project.local(&["apply", "main", "--confirm"]).run();
    asked.assert_exit(130).assert_says("This plan fails").assert_never_says("Apply this plan?");
}

#[test]
fn carriage_returns_overwrite_output_but_hide_nothing_in_a_file() {
    let project = Project::new();
    project.write_executable(
        "root/meter",
        "#!/bin/sh\nprintf '10%%\\r99%%\\rdone\\n' | tee /dev/stderr; false",
    );
    project.state(
        "main.sls",
        r#"
        $ROOT/meter: cmd.run
        $ROOT/script: {file.managed: [contents: "evil\rgood"]}
        "#,
    );
    let run = project.local(&["apply", "main"]).run();
    run.assert_says("stdout: done\n").assert_never_says("99%").assert_says("+evil\\rgood");
    let direct = project.local(&["run", project.path("root/meter").to_str().unwrap()]).run();
    direct.assert_says("done").assert_never_says("99%");
}

#[test]
fn a_page_leads_with_failures_and_losses_and_folds_its_graph() {
    let project = Project::new();
    project.write("root/old", "").state(
        "main.sls",
        "
        steady: test.nop
        other: test.succeed_with_changes
        config: {file.managed: [name: $ROOT/new, contents: fresh]}
        loss: {file.absent: [name: $ROOT/old]}
        broken: test.fail_without_changes
        ",
    );
    let page = project.local(&["plan", "main", "--out", "html"]).run().stdout;
    let lead = ["Failures<", "✗ broken", "Destructive changes<", "- loss", "Diffs<", "+fresh"];
    assert_in_order(&page, &[&lead[..], &["~ other", "<details id=\"graph\">"]].concat());
    assert_in_order(&page, &["<nav>", "~ other", "~ config", "- loss", "✗ broken"]);
    let (changing, whole) = page.split_once("<div class=\"whole\">").unwrap();
    assert!(!changing.contains(">steady") && whole.contains(">steady"));
}

#[test]
fn long_files_do_not_crowd_later_changes_out_of_a_comment() {
    let project = Project::new();
    project.state("long", &"a line of a long file\n".repeat(2000)).state(
        "main.sls",
        "
        {% for number in range(5) %}
        $ROOT/{{ number }}: {file.managed: [source: salt://long]}
        {% endfor %}
        $ROOT/last: {file.managed: [contents: PermitRootLogin yes]}
        ",
    );
    let comment = project.local(&["plan", "main", "--out", "markdown"]).run();
    comment.assert_says("PermitRootLogin yes").assert_says("more lines: see");
    assert!(comment.stdout.len() < 65_536);
}

#[test]
fn check_warns_of_two_states_that_write_one_file_differently() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        one: {file.managed: [name: /etc/motd, contents: a]}
        two: {file.managed: [name: /etc/motd, contents: b]}
        alike: {file.managed: [name: /etc/issue, contents: a]}
        again: {file.managed: [name: /etc/issue, contents: a]}
        only-mode: {file.managed: [name: /etc/issue, mode: 600]}
        rollback: {file.managed: [name: /etc/issue, contents: c, onfail: [file: one]]}
        ",
    );
    let check = project.local(&["check", "main"]).run();
    check.assert_exit(0).assert_says("two states give /etc/motd different contents");
    check.assert_says("main.sls:1").assert_says("main.sls:2").assert_says("0 errors, 1 warning\n");
}
