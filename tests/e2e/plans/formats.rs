//! What a release has stored opens in every later one. The samples in tests/formats are never edited.

use crate::support::{Project, repository};

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(repository("tests/formats").join(name)).unwrap()
}

#[test]
fn a_plan_of_version_1_opens() {
    let project = Project::new();
    let shown = project
        .write_bytes("plan", &sample("plan-1.json"))
        .saltmarsh(&["show", "plan", "plan"])
        .run();
    shown
        .assert_exit(0)
        .assert_says("+new")
        .assert_says("restart on web waits for file: config on db");
}

#[test]
fn a_run_record_of_version_1_opens() {
    let project = Project::new();
    project.write_bytes("kept/runs/sample.jsonl", &sample("run-1.jsonl"));
    let shown =
        project.saltmarsh(&["runs", "show"]).env("SALTMARSH_STATE_DIR", project.path("kept")).run();
    shown
        .assert_exit(0)
        .assert_says("+new")
        .assert_says("web: restart failed")
        .assert_never_says("has not finished");
}

#[test]
fn a_secret_of_version_1_opens() {
    let project = Project::new();
    project.common_pillar("").write_bytes("pillar/common.sls", &sample("secret-1.sls"));
    project.state("main.sls", "$ROOT/out:\n  file.managed: [{contents_pillar: token}]\n");
    let identity = repository("tests/formats/secret-1.identity");
    project.local(&["apply", "main"]).env("SALTMARSH_IDENTITY", identity).run().assert_exit(0);
    assert_eq!(project.read("root/out"), "sample\n");
}

#[test]
fn a_hosts_list_of_applied_plans_of_version_1_opens() {
    let project = Project::new();
    project
        .state("main.sls", "$ROOT/touched: file.touch")
        .local(&["plan", "main", "-o", "plan"])
        .run()
        .assert_exit(2);
    let plan: serde_json::Value = serde_json::from_str(&project.read("plan")).unwrap();
    let listed =
        [sample("applied-plans-1"), plan["plan"]["origin"]["id"].as_str().unwrap().into()].concat();
    // The folder of the host `local` is named by the SHA-256 of its id.
    project.write_bytes(
        "kept/hosts/25bf8e1a2393f1108d37029b3df5593236c755742ec93465bbafa9b290bddcf6/applied-plans",
        &listed,
    );
    let apply = project
        .saltmarsh(&["apply", "--plan", "plan"])
        .env("SALTMARSH_STATE_DIR", project.path("kept"));
    apply.run().assert_exit(5).assert_says("already been applied");
}
