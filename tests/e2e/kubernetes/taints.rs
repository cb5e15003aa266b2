use serde_json::json;

use super::cluster::{Pool, apply_plan, change, get, run, saltmarsh};
use crate::support::{Project, has_kubernetes};

fn taints(node: &str) -> Vec<String> {
    let all = get(&format!("/api/v1/nodes/{node}"))["spec"]["taints"].take();
    let written = |it: &serde_json::Value| {
        ["key", "value", "effect"].map(|field| it[field].as_str().unwrap_or_default()).join(" ")
    };
    let mut all = Vec::from_iter(all.as_array().into_iter().flatten().map(written));
    all.sort();
    all
}

#[test]
fn one_taint_is_set_replaced_and_removed() {
    if !has_kubernetes() {
        return;
    }
    Pool::new("taint");
    let theirs = json!([{"key": "db", "value": "theirs", "effect": "PreferNoSchedule"}]);
    change("PATCH", "/api/v1/nodes/taint-1", &json!({"spec": {"taints": theirs}}));
    let theirs = "db theirs PreferNoSchedule";
    for (state, left) in [
        ("tainted: [key: db, value: a, effect: NoSchedule]", &["db a NoSchedule", theirs][..]),
        ("tainted: [key: db, effect: NoSchedule]", &["db  NoSchedule", theirs]),
        ("untainted: [key: db, value: theirs]", &["db  NoSchedule"]),
        ("untainted: [key: db]", &[]),
    ] {
        let (state, before) = (format!("taint-1: {{kubernetes.{state}}}"), taints("taint-1"));
        run("plan", &state).assert_exit(2);
        assert_eq!(taints("taint-1"), before);
        run("apply", &state).assert_exit(0).assert_changed("local", &["taint-1"]);
        assert_eq!(taints("taint-1"), left);
        run("apply", &state).assert_exit(0).assert_changed("local", &[]);
    }
    run("plan", "taint-1: {kubernetes.tainted: [key: a, value: b c, effect: NoSchedule]}")
        .assert_exit(1);
    run("plan", "taint-1: {kubernetes.untainted: [key: 'db:NoSchedule']}")
        .assert_exit(1)
        .assert_says("is not the key of a taint");

    let project = Project::new();
    project.state(
        "main.sls",
        "
        shut: {kubernetes.tainted: [name: taint-2, key: work, effect: NoSchedule]}
        open: {kubernetes.untainted: [name: taint-2, key: work]}
        ",
    );
    saltmarsh(&project, &["plan", "main", "-o", "plan"]).run().assert_exit(2);
    apply_plan(&project).assert_exit(0).assert_changed("local", &["shut", "open"]);
}

#[test]
fn states_that_race_for_a_nodes_taints_lose_none() {
    if !has_kubernetes() {
        return;
    }
    Pool::new("race");
    let states = "
        {% for it in range(12) %}
        t{{ it }}: {kubernetes.tainted: [name: race-1, key: k{{ it }}, effect: NoSchedule, parallel: true]}
        {% endfor %}
    ";
    run("apply", states).assert_exit(0);
    assert_eq!(taints("race-1").len(), 12);
}
