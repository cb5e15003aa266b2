//! What a Salt master gives: environments, node groups and external pillars, from `init --from-salt` on.

mod git;
mod vault;
mod whole;

use serde_json::{Value, json};

use crate::support::Project;

fn pillar(project: &Project, flags: &[&str]) -> Value {
    let shown = project.saltmarsh(&["show", "pillar", "--local"]).args(flags).json().run();
    shown.assert_exit(0).json()["local"].clone()
}

#[test]
fn a_master_moves_in_and_its_plan_applies() {
    let project = Project::new();
    let here = project.path("").display().to_string();
    let files = [
        (
            "etc/master",
            "interface: 0.0.0.0\nreactor: [x]\nfile_roots: {base: [/overridden]}\nnodegroups: {all: 'L@local'}\nvault: {url: 'https://vault.example.org', auth: {token: s.kept-out}}",
        ),
        (
            "etc/master.d/a.conf",
            "file_roots:\n  base: [HERE/srv/base, HERE/srv/formulas/*, HERE/gone]\npillar_roots: {base: [HERE/srv/pillar]}",
        ),
        (
            "etc/master.d/b.conf",
            "file_roots: {prod: [HERE/srv/prod]}\npillar_merge_lists: yes\next_pillar:\n  - cmd_yaml: 'echo \"list: [%s]\"'\n  - own: 3",
        ),
        ("srv/pillar/top.sls", "base: {'*': [data]}"),
        ("srv/pillar/data.sls", "list: [first]"),
        (
            "srv/base/_pillar/own.py",
            "def ext_pillar(minion_id, pillar, times):\n    return {'count': len(pillar['list']) * times}",
        ),
        ("srv/base/top.sls", "base: {all: [{match: nodegroup}, common]}\nprod: {'N@all': [app]}"),
        (
            "srv/formulas/one/common.sls",
            "HERE/root/common: {file.managed: [source: 'salt://which', template: jinja]}",
        ),
        ("srv/base/which", "base {{ pillar.list }} {{ pillar.count }}"),
        ("srv/prod/which", "prod {{ saltenv }}"),
        ("srv/prod/folder/inner", "inner of {{ saltenv }}"),
        (
            "srv/prod/app.sls",
            "HERE/root/app: {file.managed: [source: 'salt://which', template: jinja]}\nHERE/root/folder: {file.recurse: [source: 'salt://folder', template: jinja]}\nHERE/root/named: {file.recurse: [source: 'salt://folder?saltenv=prod']}",
        ),
    ];
    for (path, text) in files {
        project.write_bytes(path, format!("{}\n", text.replace("HERE/", &here)).as_bytes());
    }
    let init = project.saltmarsh(&["init", "--from-salt", "etc"]);
    init.run()
        .assert_exit(0)
        .assert_says("reactor: no daemon")
        .assert_says("gone does not exist")
        .assert_says("VAULT_TOKEN");
    assert!(!project.read("saltmarsh.yaml").contains("kept-out"));
    init.run().assert_exit(3).assert_says("already exists");

    let local = |arguments: &[&str]| project.saltmarsh(arguments).args(["--local"]);
    assert_eq!(
        local(&["show", "top"]).json().run().json()["local"],
        json!({"base": ["common"], "prod": ["app"]})
    );
    local(&["plan", "highstate", "-t", "N@all", "-o", "saved"]).run().assert_exit(2);
    project.saltmarsh(&["apply", "--plan", "saved"]).run().assert_exit(0);
    assert_eq!(project.read("root/common"), "base ['first', 'local'] 6\n");
    assert_eq!(project.read("root/app"), "prod prod\n");
    assert_eq!(project.read("root/folder/inner"), "inner of prod\n");
    assert_eq!(project.read("root/named/inner"), "inner of {{ saltenv }}\n");
    local(&["plan", "highstate"]).run().assert_exit(0);
    local(&["plan", "app", "--saltenv", "prod"]).run().assert_exit(0);
    local(&["plan", "app"]).run().assert_exit(3);
    local(&["plan", "app", "--saltenv", "prd"])
        .run()
        .assert_exit(3)
        .assert_says("no environment `prd`");
}

#[test]
fn file_tree_and_stack_give_each_host_its_data() {
    let project = Project::new();
    project.write("tree/hosts/local/keys/one", "text").write("tree/hosts/other/keys/two", "hidden");
    project.write("stack/stack.cfg", "all.yml\n{{ minion_id }}.yml\nmissing.yml\n");
    project.write("stack/all.yml", "{users: [a], port: 1}");
    project.write("stack/local.yml", "{users: [b], port: {{ stack.port + 1 }} }");
    let (tree, stack) = (project.path("tree"), project.path("stack/stack.cfg"));
    let master =
        json!({"master": {"ext_pillar": [{"file_tree": {"root_dir": tree}}, {"stack": stack}]}});
    project.write("saltmarsh.yaml", &master.to_string());
    assert_eq!(
        pillar(&project, &[]),
        json!({"keys": {"one": "text"}, "users": ["a", "b"], "port": 2})
    );
}

#[test]
fn a_setting_or_a_source_that_fails_stops_the_run() {
    for (master, words) in [
        ("ext_pillar: [cmd_json: 'echo {}; echo down >&2; exit 1']", "exited with 1: down"),
        ("ext_pillar: [cmd_yaml: 'echo [a]']", "not a mapping"),
        ("ext_pillar: [file_tree: {root_dir: tre}]", "no pillar root has `tre`"),
        ("ext_pillar: [mongo: {}]", "no external pillar `mongo`"),
        ("file_root: {}", "file_roots"),
        ("fileserver_backend: [s3fs]", "saltmarsh.yaml:2"),
        ("pillar_source_merging_strategy: aggregate", "saltmarsh.yaml:2"),
    ] {
        let project = Project::new();
        project.write_bytes("saltmarsh.yaml", format!("master:\n  {master}\n").as_bytes());
        project.state("main.sls", "$ROOT/made: file.touch");
        project.local(&["apply", "main"]).run().assert_exit(3).assert_says(words);
        assert!(!project.path("root/made").exists());
    }
}

#[test]
fn failhard_holds_for_every_state_that_does_not_say_otherwise() {
    let project = Project::new();
    project.write("saltmarsh.yaml", "master: {failhard: true}");
    project.state(
        "main.sls",
        "
        soft: {test.fail_without_changes: [failhard: false]}
        $ROOT/reached: file.touch
        hard: test.fail_without_changes
        $ROOT/never: file.touch
        ",
    );
    project.local(&["apply", "main"]).run().assert_exit(1);
    assert!(project.path("root/reached").exists() && !project.path("root/never").exists());
}
