use serde_json::json;

use super::cluster::{
    Pool, apply_plan, change, eventually, get, kubeconfig, request, run, saltmarsh,
};
use crate::support::{Finished, Invocation, Project, has_kubernetes};

/// Each as it is meant, and in base64.
const VALUES: [&str; 8] = [
    "first-plum",
    "Zmlyc3QtcGx1bQ",
    "second-pear",
    "c2Vjb25kLXBlYXI",
    "kept-fig",
    "a2VwdC1maWc",
    "old-lime",
    "b2xkLWxpbWU",
];

#[track_caller]
fn discreet(run: Finished) -> Finished {
    for value in VALUES {
        run.assert_never_says(value);
    }
    run
}

#[test]
fn the_values_of_secrets_are_never_shown_or_stored_but_their_keys_are() {
    if !has_kubernetes() {
        return;
    }
    let (pool, project) = (Pool::new("secret"), Project::new());
    let path = pool.path("api/v1", "secrets/db");
    let copy = json!({"kubectl.kubernetes.io/last-applied-configuration": "{\"stringData\":{\"theirs\":\"old-lime\"}}"});
    let old = json!({"metadata": {"name": "db", "annotations": copy}, "stringData": {"theirs": "old-lime"}});
    change("POST", &pool.path("api/v1", "secrets"), &old);
    project
        .state("main.sls", "db: {kubernetes.applied: [source: salt://db.yaml, namespace: secret]}");
    let secret = |rest: &str| {
        project.state(
            "db.yaml",
            &format!("{{apiVersion: v1, kind: Secret, metadata: {{name: db}}, {rest}}}"),
        );
        discreet(saltmarsh(&project, &["plan", "main", "-o", "plan", "--debug"]).run())
    };

    secret("stringData: {password: first-plum, spare: kept-fig}").assert_exit(2);
    discreet(apply_plan(&project)).assert_exit(0);
    let plan = secret("stringData: {password: second-pear}, data: {added: a2VwdC1maWc=}");
    let diff = plan.state("local", "db")["changes"]["Secret secret/db"]["diff"].take();
    for line in [
        "-  password: <hidden>",
        "+  password: <hidden, changed>",
        "-  spare: <hidden>",
        "+  added: <hidden>",
    ] {
        assert!(diff.as_str().unwrap().contains(line), "{diff}");
    }
    // The plan has a hash of the source, so it must not carry its own key.
    assert!(project.read("plan").contains("\"controller\""));
    discreet(project.saltmarsh(&["show", "plan", "plan", "--out", "html"]).run()).assert_exit(0);
    discreet(apply_plan(&project)).assert_exit(0);
    let data =
        json!({"added": "a2VwdC1maWc=", "password": "c2Vjb25kLXBlYXI=", "theirs": "b2xkLWxpbWU="});
    assert_eq!(get(&path)["data"], data);
    saltmarsh(&project, &["plan", "main"]).run().assert_exit(0);

    secret("stringData: {theirs: first-plum}").assert_exit(1).assert_says(".data.theirs");
    secret("data: {password: first-plum}")
        .assert_exit(1)
        .assert_says("`data.password` is not base64");
    secret("stringdata: {password: first-plum}").assert_exit(1);
    secret("stringData: {password: \"first-plum}").assert_exit(1).assert_says("not valid YAML");

    let api = "/apis/admissionregistration.k8s.io/v1";
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["secrets"]}]);
    let only_here = json!({"matchLabels": {"kubernetes.io/metadata.name": "secret"}});
    let tell = "'no ' + string(object.data.password) + ' after ' + string(oldObject.data.password)";
    let spec = json!({
        "matchConstraints": {"resourceRules": rules, "namespaceSelector": only_here},
        "validations": [{"expression": "false", "messageExpression": tell}],
    });
    change(
        "POST",
        &format!("{api}/validatingadmissionpolicies"),
        &json!({"metadata": {"name": "tell"}, "spec": spec}),
    );
    let binding = json!({"metadata": {"name": "tell"}, "spec": {"policyName": "tell", "validationActions": ["Deny"]}});
    change("POST", &format!("{api}/validatingadmissionpolicybindings"), &binding);
    eventually("the policy quotes the Secret", || {
        request("PATCH", &format!("{path}?dryRun=All"), &json!({}))["message"]
            .to_string()
            .contains(" after ")
    });
    secret("stringData: {password: first-plum}")
        .assert_exit(1)
        .assert_says("no <hidden> after <hidden>");
    discreet(saltmarsh(&project, &["apply", "main"]).run()).assert_exit(1);

    let search =
        Invocation::new("grep").args(["-r"]).args(VALUES.map(|value| format!("-e{value}")));
    let stored = ["plan", "records", "home", "tmp"].map(|it| project.path(it));
    search.args(stored.iter().filter(|path| path.exists())).run().assert_exit(1);
}

#[test]
fn a_secret_in_the_state_itself_is_hidden_in_show_and_in_errors() {
    if !has_kubernetes() {
        return;
    }
    let object = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {pin: q7, password: first-plum}}";
    let project = Project::new();
    let space = "{apiVersion: v1, kind: Namespace, metadata: {name: unmade}}";
    project.state(
        "main.sls",
        &format!(
            "
            a: {{kubernetes.applied: [namespace: unmade, objects: [{space}, {object}]]}}
            b: {{kubernetes.absent: [contents: '{object}']}}
            "
        ),
    );
    for command in [&["show", "lowstate", "main"][..], &["plan", "main"]] {
        let shown = discreet(project.local(command).env("KUBECONFIG", kubeconfig()).run());
        shown.assert_says("password").assert_never_says("q7");
    }
    let faulty =
        format!("a: {{kubernetes.applied: [objects: {object}, force_conflicts: perhaps]}}");
    discreet(run("plan", &faulty)).assert_exit(1).assert_never_says("q7");
    discreet(project.state("main.sls", &faulty).local(&["check", "main"]).run()).assert_exit(3);
}
