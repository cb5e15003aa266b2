//! What a highstate made and no longer declares: listing, `--prune` and `--forget`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::support::{Finished, Lab, Project, repository};

const TWO: &str = "
    $ROOT/a: {file.managed: [{contents: a}]}
    $ROOT/deep/b: {file.managed: [{contents: b}, {makedirs: true}]}
";
const ONE: &str = "$ROOT/a: {file.managed: [{contents: a}]}";

fn applied(states: &str) -> Project {
    let project = Project::new();
    project.state("top.sls", "base: {'*': [main]}").state("main.sls", states);
    highstate(&project, "apply", &[]).assert_exit(0);
    project
}

fn highstate(project: &Project, command: &str, flags: &[&str]) -> Finished {
    project.local(&[command, "highstate"]).args(flags).json().run()
}

fn listed_in(project: &Project, run: &Finished, host: &str) -> Vec<String> {
    let root = format!("{}/", project.path("root").display());
    let results = run.json()[host].take();
    let keys = results.as_object().unwrap().iter().filter(|(key, _)| key.starts_with("orphan_|-"));
    let mut names =
        Vec::from_iter(keys.map(|(_, it)| it["name"].as_str().unwrap().replace(&root, "")));
    names.sort();
    names
}

fn listed(project: &Project) -> Vec<String> {
    listed_in(project, &highstate(project, "plan", &[]), "local")
}

fn ledger(project: &Project) -> PathBuf {
    project.path("records/hosts").read_dir().unwrap().next().unwrap().unwrap().path().join("ledger")
}

#[test]
fn an_orphan_is_listed_pruned_by_a_saved_plan_and_brought_back_by_undo() {
    let project = applied(TWO);
    let stamp =
        || fs::metadata(ledger(&project)).map(|it| (it.ino(), it.len(), it.mtime_nsec())).unwrap();
    let before = stamp();
    highstate(&project, "apply", &[]).assert_exit(0);
    project.state("main.sls", ONE);
    let plan = project.local(&["plan", "highstate"]).run();
    plan.assert_exit(0)
        .assert_says("deep/b is no longer declared")
        .assert_says("1 state on 1 host");
    highstate(&project, "apply", &[]).assert_exit(0).assert_changed("local", &[]);
    assert_eq!(stamp(), before);
    assert_eq!(listed(&project), ["deep", "deep/b"]);

    let plan = project.local(&["plan", "highstate", "--prune", "-o", "plan"]).run();
    plan.assert_exit(2).assert_says("2 destructive");
    assert_eq!(project.read("root/deep/b"), "b\n");
    project.saltmarsh(&["apply", "--plan", "plan", "--forget"]).run().assert_exit(3);
    project.saltmarsh(&["apply", "--plan", "plan"]).run().assert_exit(0);
    assert!(!project.path("root/deep").exists() && listed(&project).is_empty());

    project.local(&["undo"]).run().assert_exit(0);
    assert_eq!(project.read("root/deep/b"), "b\n");
    assert_eq!(listed(&project), ["deep", "deep/b"]);
    highstate(&project, "plan", &["--forget"]).assert_exit(2);
    highstate(&project, "apply", &["--forget"]).assert_exit(0);
    assert!(project.path("root/deep/b").exists() && listed(&project).is_empty());
}

#[test]
fn what_is_still_declared_in_any_way_is_no_orphan() {
    let project = applied(TWO);
    std::os::unix::fs::symlink("deep", project.path("root/link")).unwrap();
    for state in [
        "renamed: {file.managed: [{name: $ROOT/deep//b}]}",
        "$ROOT/deep/b: {file.append: [{text: b}]}",
        "$ROOT/link/b: file.exists",
        "other: {ini.options_absent: [{name: $ROOT/deep/b}, {sections: {}}]}",
        "$ROOT/deep/b: {file.managed: [{onlyif: 'false'}]}",
        "$ROOT/deep/b: {file.managed: [{require: [bad]}]}\nbad: test.fail_without_changes",
        "$ROOT/deep/b: {file.managed: [{source: salt://missing}]}",
        "$ROOT/deep: {file.recurse: [{source: salt://missing}]}",
    ] {
        project.state("main.sls", &format!("{ONE}\n{state}\n"));
        let run = highstate(&project, "apply", &["--prune"]);
        assert!(listed_in(&project, &run, "local").is_empty(), "{run}");
    }
    for broken in ["b: {file.managed: [{name: $ROOT/deep/b}, {mood: 1}]}", "{{ 1 / }}"] {
        project.state("main.sls", &format!("{ONE}\n{broken}\n"));
        highstate(&project, "apply", &["--prune"]).assert_exit(3);
        highstate(&project, "plan", &[]).assert_never_says("orphan");
    }

    project.state("main.sls", ONE);
    assert_eq!(listed(&project).len(), 2);
    for partial in [&["main"][..], &["highstate", "--only", "*a"], &["highstate", "--skip", "*a"]] {
        project
            .local(&["plan"])
            .args(partial)
            .json()
            .run()
            .assert_exit(0)
            .assert_never_says("orphan");
        project.local(&["apply", "--prune"]).args(partial).run().assert_exit(3);
    }
    project.local(&["apply", "--prune", "--orchestrate", "main"]).run().assert_exit(3);
    project.local(&["show", "lowstate", "highstate"]).run().assert_exit(0);
    project.local(&["show", "lowstate", "highstate", "--prune"]).run().assert_exit(3);
    project.state("top.sls", "base: {other: [main]}");
    highstate(&project, "apply", &["--prune"]).assert_exit(3).assert_says("no entry of top.sls");
    assert_eq!(project.read("root/deep/b"), "b\n");
}

#[test]
fn another_project_neither_prunes_nor_loses_what_it_declares() {
    let project = applied(TWO);
    project.write("other/top.sls", "base: {'*': [main]}").write("other/main.sls", ONE);
    let other =
        project.saltmarsh(&["apply", "highstate", "--prune", "--local", "--states", "other"]);
    other.run().assert_exit(0);
    assert!(project.path("root/deep/b").exists());

    project.state("main.sls", "nothing: test.nop");
    highstate(&project, "apply", &["--prune"]).assert_exit(0);
    assert!(project.path("root/a").exists() && !project.path("root/deep").exists());
    project.write("other/main.sls", "nothing: test.nop");
    other.run().assert_exit(0);
    assert!(!project.path("root/a").exists());
}

#[test]
fn dropped_names_and_sources_go_but_edits_and_strangers_stay() {
    let states = |names: &str, n: u8| {
        format!(
            "named: {{file.managed: [{{names: [{names}]}}, {{contents: {n}}}]}}\n$ROOT/site: {{file.recurse: [{{source: salt://site}}]}}"
        )
    };
    let project = applied("nothing: test.nop");
    project.write("root/older", "there before");
    for file in ["stays", "goes", "full/goes"] {
        project.state(&format!("site/{file}"), file);
    }
    let all = "$ROOT/a, $ROOT/b, $ROOT/edited, $ROOT/older";
    project.state("main.sls", &states(all, 1));
    highstate(&project, "apply", &[]).assert_exit(0);
    // What another run of ours writes is no edit.
    project.state("main.sls", &states(all, 2)).local(&["apply", "main"]).run().assert_exit(0);

    project.write("root/edited", "mine").write("root/site/full/stranger", "mine");
    project.state("main.sls", &states("$ROOT/a", 2));
    fs::remove_file(project.path("states/site/goes")).unwrap();
    fs::remove_dir_all(project.path("states/site/full")).unwrap();
    assert_eq!(listed(&project), ["b", "edited", "site/full", "site/full/goes", "site/goes"]);
    let run = highstate(&project, "apply", &["--prune"]);
    run.assert_exit(0)
        .assert_says("kept, as it has been edited")
        .assert_says("kept, as it is not empty");
    assert_eq!(run.changed("local").len(), 3, "{run}");
    assert_eq!(listed(&project), ["edited", "site/full"]);
    assert!(project.path("root/older").exists() && project.path("root/site/stays").exists());
}

#[test]
fn a_stored_ledger_opens_and_a_newer_one_is_left_alone() {
    let project = applied(ONE);
    let own: serde_json::Value =
        serde_json::from_str(fs::read_to_string(ledger(&project)).unwrap().lines().nth(1).unwrap())
            .unwrap();
    let sample = fs::read_to_string(repository("tests/formats/ledger-1.jsonl")).unwrap();
    // Only the folder becomes this project's, so nothing else is looked at.
    let adopted = sample.lines().map(|line| match line.contains("the sample") {
        true => {
            line.replace("0123456789abcdef", own["projects"][0].as_str().unwrap())
                .replace("/nowhere", project.path("root").to_str().unwrap())
                + "\n"
        }
        false => format!("{line}\n"),
    });
    fs::write(ledger(&project), String::from_iter(adopted) + "{\"thing\": cut sh").unwrap();
    fs::create_dir(project.path("root/sample")).unwrap();
    highstate(&project, "plan", &[]).assert_exit(0).assert_says("made by the sample");

    fs::write(ledger(&project), "{\"version\":2}\n").unwrap();
    project.state("main.sls", TWO);
    highstate(&project, "apply", &["--prune"])
        .assert_exit(3)
        .assert_says("needs a newer saltmarsh");
    highstate(&project, "apply", &[]).assert_exit(0).assert_says("is not noted for --prune");
    assert_eq!(fs::read_to_string(ledger(&project)).unwrap(), "{\"version\":2}\n");
}

#[test]
fn accounts_keys_jobs_and_services_are_pruned_and_come_back() {
    let Some(lab) = Lab::with_systemd(1) else { return };
    lab.stock(&["cron"]);
    lab.sh("h1", "apt-get update -qq && apt-get install -qqy cron lab-daemon");
    let project = Project::new();
    project.state("top.sls", "base: {'*': [main]}").state(
        "main.sls",
        "
        {% for user in pillar.users %}
        {{ user }}-team: group.present
        {{ user }}: {user.present: [{groups: [{{ user }}-team]}]}
        {{ user }}-home: {file.directory: [{name: /home/{{ user }}}]}
        {{ user }}-job: {cron.present: [{name: echo {{ user }}-marker}, {hour: 3}]}
        {% endfor %}
        keys:
          ssh_auth.present:
            - user: root
            - enc: ssh-ed25519
            - names: [{% for user in pillar.users %}AAAA{{ user }}A, {% endfor %}]
        {% if 'bob' in pillar.users %}
        lab-daemon: {service.running: [{enable: true}]}
        {% endif %}
    ",
    );
    let look = || {
        lab.sh(
            "h1",
            "
        getent passwd ann bob || true; getent group ann-team bob-team || true
        crontab -l; cat /root/.ssh/authorized_keys
        systemctl is-enabled lab-daemon || true; systemctl is-active lab-daemon || true
    ",
        )
    };
    project
        .common_pillar("users: [ann, bob]")
        .on(&lab, &["apply", "highstate"])
        .run()
        .assert_exit(0);
    let before = look();
    // What an undo brings back is no edit.
    let later = project.read("states/main.sls").replace("hour: 3", "hour: 4");
    project.state("later.sls", &later).on(&lab, &["apply", "later"]).run().assert_exit(0);
    project.on(&lab, &["undo"]).run().assert_exit(0);

    project.common_pillar("users: [ann]");
    let plan = project.on(&lab, &["plan", "highstate"]).json().run();
    let found = listed_in(&project, plan.assert_exit(0), "h1");
    assert!(found[0].starts_with("cron job "), "{found:?}");
    assert_eq!(
        found[1..],
        ["group bob-team", "key …AAAAbobA of root", "service lab-daemon", "user bob"]
    );
    let plan = project.on(&lab, &["plan", "highstate", "--prune", "-o", "plan"]).run();
    plan.assert_exit(2).assert_says("5 destructive").assert_never_says("bob-marker");
    lab.on_controller(project.saltmarsh(&["apply", "--plan", "plan"])).run().assert_exit(0);
    let after = look();
    assert!(!after.contains("bob") && after.ends_with("disabled\ninactive"), "{after}");
    assert!(
        ["ann:", "ann-team", "ann-marker", "AAAAannA"].iter().all(|it| after.contains(it)),
        "{after}"
    );
    assert!(lab.exists("h1", "/home/bob"));

    project.on(&lab, &["undo"]).run().assert_exit(0);
    assert_eq!(look(), before);
}
