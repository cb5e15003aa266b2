//! Salt's orchestrate files.

use std::fs;

use crate::support::{Invocation, Lab, Project, local_hosts, repository};

const RECORDED: &str = "tests/e2e/recorded/orchestrate";

/// The fleet of the `record` script. Its host that is down has an ssh that fails at once.
fn recorded_fleet() -> Project {
    let project = Project::new();
    project.write("root/log", "").write(
        "roster",
        "
        [all]
        web1 ansible_connection=local
        web2 ansible_connection=local
        db1 ansible_connection=local
        gone1 ansible_ssh_common_args='-o ProxyCommand=false'
    ",
    );
    let at = repository(RECORDED).display().to_string();
    project.write(
        "saltmarsh.yaml",
        &format!(
            "
        inventory: roster
        master:
          file_roots: {{base: [{at}/states], dev: [{at}/dev]}}
          pillar_roots: {{base: [{at}/pillar]}}
    "
        ),
    );
    project
}

/// As the `record` script writes it: the lines of each stage are sorted by host.
fn outcome(project: &Project, command: &Invocation) -> (String, String) {
    let run = command.run();
    let result = match run.status.code() {
        Some(0) => "succeeded",
        Some(1 | 4) => "failed",
        _ => panic!("{run}"),
    };
    let log = project.read("root/log");
    let mut lines = Vec::from_iter(log.lines().map(|line| Vec::from_iter(line.split(' '))));
    for stage in lines.chunk_by_mut(|one, other| one[0] == other[0]) {
        stage.sort_by_key(|words| words[1]);
    }
    let lines: String = lines.iter().map(|words| words.join(" ") + "\n").collect();
    (format!("{result}\n{lines}"), run.to_string())
}

fn compare(case: &str, with_plan: bool) {
    let project = recorded_fleet();
    let grains = serde_json::json!({"log": project.path("root/log")}).to_string();
    let flags = ["--orchestrate", &format!("case.{case}"), "--grains", &grains];
    let mut command = project.saltmarsh(&["apply"]).args(flags);
    if with_plan {
        project.saltmarsh(&["plan", "-o", "plan"]).args(flags).run().assert_exit(2);
        assert_eq!(project.read("root/log"), "", "the plan of {case} ran a command");
        command = project.saltmarsh(&["apply", "--plan", "plan"]);
    }
    let (ours, run) = outcome(&project, &command);
    let salts = fs::read_to_string(repository(&format!("{RECORDED}/results/{case}"))).unwrap();
    assert_eq!(ours, salts, "{case}: {run}");
}

macro_rules! cases {
    ($($case:ident)*) => {
        mod as_in_salt {
            $(#[test] fn $case() { super::compare(stringify!($case), false) })*
        }
        const CASES: &[&str] = &[$(stringify!($case)),*];
    };
}

cases! {
    allow_fail batch down fail_minions failhard failhard_state failure function_failures functions
    nested order ordinary pillar rescue runners selections targets triggers
}

#[test]
fn every_recorded_case_is_compared() {
    for folder in ["states/case", "results"] {
        let files = fs::read_dir(repository(RECORDED).join(folder)).unwrap().flatten();
        let mut names = Vec::from_iter(files.map(|it| it.path().file_stem().unwrap().to_owned()));
        names.sort();
        assert_eq!(names, CASES, "in {folder}");
    }
}

#[test]
fn a_saved_plan_does_what_salt_does() {
    for case in ["order", "pillar", "triggers", "functions", "selections", "failure", "nested"] {
        compare(case, true);
    }
}

const DEPLOY: &str = "
    database:
      salt.state: [{tgt: db}, {sls: config}]
    servers:
      salt.state: [{tgt: 'web*'}, {sls: config}, {require: [database]}]
    announce:
      salt.function:
        - name: cmd.run
        - tgt: db
        - arg: [echo announce >>$ROOT/log]
        - onchanges: [servers]
";

fn site(orchestration: &str) -> Project {
    let project = local_hosts(&["db", "web1", "web2"]);
    project.state("deploy.sls", orchestration).state(
        "config.sls",
        "
        config:
          file.managed: [{name: $ROOT/{{ grains.id }} }, {contents: v{{ pillar.get('v', 1) }} }]
    ",
    );
    project
}

fn orchestrate(project: &Project, verb: &str) -> Invocation {
    project.with_roots(&[verb, "--orchestrate", "deploy", "--inventory", "roster"])
}

#[test]
fn an_orchestration_is_planned_applied_recorded_and_settles() {
    let project = site(DEPLOY);
    let plan = orchestrate(&project, "plan").args(["-o", "plan"]).run();
    plan.assert_exit(2).assert_says("announce on db waits for stage servers");
    plan.assert_never_says("batch");
    assert!(!project.path("root/db").exists());
    let run = project.saltmarsh(&["apply", "--plan", "plan"]).json().run();
    run.assert_exit(0).assert_changed("db", &["config", "announce"]);
    run.assert_changed("web1", &["config"]).assert_changed("web2", &["config"]);
    project.saltmarsh(&["runs", "list"]).run().assert_exit(0).assert_says("deploy");
    orchestrate(&project, "plan").run().assert_exit(0);
    orchestrate(&project, "apply").json().run().assert_exit(0).assert_changed("db", &[]);
    assert_eq!(project.read("root/log"), "announce\n");
}

#[test]
fn a_plan_is_stale_once_its_orchestrate_file_has_changed() {
    let project = site(DEPLOY);
    orchestrate(&project, "plan").args(["-o", "plan"]).run().assert_exit(2);
    project.state("deploy.sls", &DEPLOY.replace("web*", "web1"));
    project.saltmarsh(&["apply", "--plan", "plan"]).run().assert_exit(5).assert_says("deploy.sls");
    assert!(!project.path("root/db").exists());
}

#[test]
fn globs_choose_stages_and_the_target_bounds_them() {
    let project = site(DEPLOY);
    let run = orchestrate(&project, "apply").args(["--only", "database"]).json().run();
    run.assert_exit(0).assert_changed("db", &["config"]);
    let run = orchestrate(&project, "apply").args(["--skip", "servers"]).json().run();
    run.assert_exit(0).assert_changed("db", &[]).assert_says("`servers` is skipped");
    assert!(!project.path("root/web1").exists());
    let run = orchestrate(&project, "apply").args(["-t", "web2"]).json().run();
    run.assert_exit(0).assert_changed("web2", &["config"]);
    run.assert_says("`database` has no host in the run's target");
    assert!(!project.path("root/web1").exists() && !project.path("root/log").exists());
}

#[test]
fn a_reaction_that_is_skipped_is_named() {
    let project = site(DEPLOY);
    let run = orchestrate(&project, "apply").args(["--skip", "announce"]).run();
    run.assert_exit(0).assert_says("`announce` is left out, but reacts to `servers`");
    assert!(!project.path("root/log").exists());
}

#[test]
fn a_parallel_stage_holds_back_only_what_requires_it() {
    let project = site("
        slow:
          salt.function:
            - name: cmd.run
            - tgt: db
            - arg: ['until test -e $ROOT/log; do sleep 0.05; done; sleep 0.2; echo slow >>$ROOT/log']
            - kwarg: {timeout: 30}
            - parallel: true
        quick:
          salt.function: [{name: cmd.run}, {tgt: web1}, {arg: [echo quick >>$ROOT/log]}]
        last:
          salt.function: [{name: cmd.run}, {tgt: web1}, {arg: [echo last >>$ROOT/log]}, {require: [slow]}]
    ");
    orchestrate(&project, "apply").run().assert_exit(0);
    assert_eq!(project.read("root/log"), "quick\nslow\nlast\n");
}

#[test]
fn a_stage_can_require_a_state_of_an_earlier_stage() {
    let project = site(
        "
        database:
          salt.state: [{tgt: db}, {sls: config}]
        servers:
          salt.state: [{tgt: web1}, {sls: reload}]
    ",
    );
    project.state(
        "reload.sls",
        "
        reload:
          test.succeed_with_changes: [{onchanges: [{file: config, hosts: db}]}]
    ",
    );
    let apply = orchestrate(&project, "apply").json();
    apply.run().assert_exit(0).assert_changed("web1", &["reload"]);
    apply.run().assert_exit(0).assert_changed("web1", &[]);
}

#[test]
fn a_state_that_two_stages_run_has_two_results() {
    let project = site(
        "
        first:
          salt.state: [{tgt: db}, {sls: config}]
        second:
          salt.state: [{tgt: db}, {sls: config}, {pillar: {v: 2}}]
    ",
    );
    orchestrate(&project, "plan").args(["-o", "plan"]).run().assert_exit(2);
    let run = project.saltmarsh(&["apply", "--plan", "plan"]).json().run();
    run.assert_exit(0).assert_changed("db", &["config", "config (second)"]);
    assert_eq!(project.read("root/db"), "v2\n");
}

#[test]
fn a_deadline_ends_a_stage_and_blocks_what_requires_it() {
    let project = site(
        "
        hangs:
          salt.function: [{name: cmd.run}, {tgt: db}, {arg: [sleep 600]}, {kwarg: {timeout: 1}}]
        servers:
          salt.state: [{tgt: web1}, {sls: config}, {require: [hangs]}]
    ",
    );
    let run = orchestrate(&project, "apply").json().run();
    run.assert_exit(1).assert_comment("db", "hangs", "timed out");
    run.assert_comment("web1", "config", "stage servers cannot run, as stage hangs failed");
}

#[test]
fn a_faulty_stage_is_named_before_any_stage_runs() {
    for (stage, cause) in [
        ("salt.state: [{sls: config}]", "`tgt` is required"),
        ("salt.state: [{tgt: db}]", "it names no states"),
        ("salt.state: [{tgt: wbe1}, {sls: config}]", "`tgt: wbe1` matches no host"),
        ("salt.state: [{tgt: db}, {sls: absent}]", "absent"),
        ("salt.state: [{tgt: db}, {sls: config}, {bacth: 1}]", "did you mean `batch`?"),
        ("salt.state: [{tgt: db}, {sls: config}, {unless: 'true'}]", "`unless` is not supported"),
        ("salt.state: [{tgt: db}, {sls: config}, {test: true}]", "only try others"),
        ("salt.state: [{tgt: db}, {sls: config}, {prereq: [good]}]", "`prereq` is not supported"),
        ("salt.state: [{tgt: db}, {sls: config}, {tgt_type: odd}]", "odd"),
        ("salt.function: [{name: no.such}, {tgt: db}]", "no.such"),
        ("salt.runner: [{name: manage.up}]", "needs Salt's master"),
        ("salt.runner: [{name: state.orch}, {mods: deploy}]", "limit of 16"),
        ("salt.wheel: [{name: key.accept}]", "it is not supported"),
        ("salt.wait_for_event: [{name: my/event}, {id_list: [db]}]", "no event bus"),
    ] {
        let good = "good:\n  salt.state: [{tgt: web1}, {sls: config}]";
        let project = site(&format!("{good}\nbad:\n  {stage}\n"));
        let run = orchestrate(&project, "apply").run();
        run.assert_exit(3).assert_says(cause).assert_says("deploy.sls:");
        assert!(!project.path("root/web1").exists(), "{run}");
    }
}

#[test]
fn a_stage_in_a_plain_run_points_to_the_flag() {
    let run = site(DEPLOY).local(&["apply", "deploy"]).run();
    assert!(!run.status.success(), "{run}");
    run.assert_says("--orchestrate");
}

/// What the controller sees of a reboot: its session dies, sshd is away, and the boot id is new.
const REBOOT: &str = r#"#!/bin/sh
sshd=$(cat /run/sshd.pid) pid=$PPID
while [ "$pid" != "$sshd" ] && [ "$pid" -gt 1 ]; do
  session="$session $pid" pid=$(ps -o ppid= -p "$pid" | tr -d ' ')
done
setsid -f sh -c "
  kill $sshd; sleep 0.3; kill -STOP $session; kill -9 $session
  date +%N >/boot-id; mount --bind /boot-id /proc/sys/kernel/random/boot_id
  sleep 1; test -e /stay-down || { echo rebooted >>/log; /usr/sbin/sshd; }
" </dev/null >/dev/null 2>&1
"#;

#[test]
fn a_stage_waits_for_a_host_to_return() {
    let Some(lab) = Lab::up(2) else { return };
    lab.write("h1", "/srv/reboot", REBOOT);
    let project = Project::new();
    project.state(
        "deploy.sls",
        "
        restart:
          salt.function: [{name: cmd.run}, {tgt: h1}, {arg: [sh /srv/reboot]}]
        back:
          salt.wait_for_event:
            - name: salt/minion/*/start
            - id_list: [h1]
            - timeout: {{ pillar.get('patience', 60) }}
            - require: [restart]
        after:
          salt.function:
            - name: cmd.run
            - tgt: '*'
            - arg: [echo after >>/log]
            - require: [back]
    ",
    );
    let apply = project.on(&lab, &["apply", "--orchestrate", "deploy"]).json();
    apply.run().assert_exit(0).assert_changed("h2", &["after"]);
    assert_eq!(lab.read("h1", "/log"), "rebooted\nafter\n");
    lab.assert_clean();

    lab.sh("h1", "touch /stay-down");
    let run = apply.args(["--pillar", r#"{"patience": 5}"#]).run();
    run.assert_exit(1).assert_comment("h1", "restart", "did not come back");
    run.assert_failed("h2", &["after"]);
    assert_eq!(lab.read("h2", "/log"), "after\n");
}
