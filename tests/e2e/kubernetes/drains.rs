use serde_json::{Value, json};

use super::cluster::{
    Pool, apply_plan, change, eventually, get, is_cordoned, kubeconfig, pod_spec, request,
    saltmarsh, setting,
};
use crate::support::{Finished, Invocation, Project, Signal, has_kubernetes};

fn drain(verb: &str, arguments: &str) -> Finished {
    let project = Project::new();
    project.state("main.sls", &format!("drain: {{kubernetes.drained: [{arguments}]}}"));
    saltmarsh(&project, &[verb, "main"]).run()
}

#[test]
fn a_drain_ends_when_a_statefulset_pod_returns_under_its_name_and_spares_the_replacement() {
    if !has_kubernetes() {
        return;
    }
    let pool = Pool::new("return");
    pool.workload("statefulsets");
    let old = pool.running("web-0");
    assert_eq!(old["spec"]["nodeName"], "return-1");

    let plan = drain("plan", "name: return-1");
    let planned = plan.assert_exit(2).state("local", "drain")["changes"].take();
    assert_eq!(planned["evicted"], json!(["return/web-0"]));
    assert!(!is_cordoned("return-1"));
    pool.assert_untouched(&old);

    // A finalizer keeps the old pod until the drain is frozen, so the drain never sees a gap.
    let path = pool.path("api/v1", "pods/web-0");
    change("PATCH", &path, &json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    let project = Project::new();
    project.state("main.sls", "drain: {kubernetes.drained: [name: return-1]}");
    let running = saltmarsh(&project, &["apply", "main"]).spawn();
    running.wait_for_output("pod return/web-0 is still stopping");
    running.signal(Signal::STOP);
    change("PATCH", &path, &json!({"metadata": {"finalizers": null}}));
    let new = pool.running("web-0");
    running.signal(Signal::CONT);

    assert_eq!(running.wait().assert_exit(0).state("local", "drain")["changes"], planned);
    assert_ne!(new["metadata"]["uid"], old["metadata"]["uid"]);
    assert_eq!(new["spec"]["nodeName"], "return-2");
    drain("apply", "name: return-1").assert_exit(0).assert_changed("local", &[]);
    pool.assert_untouched(&new);
}

#[test]
fn a_drain_that_a_budget_blocks_times_out_naming_the_pod_and_the_budget() {
    if !has_kubernetes() {
        return;
    }
    let pool = Pool::new("budget");
    pool.workload("statefulsets");
    let pod = pool.running("web-0");
    let budgets = pool.path("apis/policy/v1", "poddisruptionbudgets");
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}});
    change("POST", &budgets, &json!({"metadata": {"name": "keep-web"}, "spec": spec}));
    eventually("the budget counts", || {
        get(&format!("{budgets}/keep-web"))["status"]["currentHealthy"] == 1
    });

    let run = drain("apply", "name: budget-1, timeout: 6");
    for part in ["timed out after 6s", "pod budget/web-0", "disruption budget keep-web"] {
        run.assert_exit(1).assert_comment("local", "drain", part);
    }
    pool.assert_untouched(&pod);

    drain("apply", "name: budget-1, disable_eviction: true").assert_exit(0);
    assert_eq!(pool.running("web-0")["spec"]["nodeName"], "budget-2");
}

#[test]
fn a_webhook_certificate_without_a_san_stops_a_drain_before_any_eviction() {
    if !has_kubernetes() {
        return;
    }
    let pool = Pool::new("hook");
    pool.workload("statefulsets");
    let pod = pool.running("web-0");
    let authority =
        Invocation::new("base64").args(["-w0", &format!("{}/ca.crt", setting("folder"))]);
    let configuration = |server: &str| {
        json!({"metadata": {"name": "hook"}, "webhooks": [{
            "name": "inject.example.com",
            "clientConfig": {"url": setting(server), "caBundle": authority.run().stdout},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "hook"}},
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }]})
    };
    let admits = || {
        let probe = json!({"metadata": {"name": "probe"}, "spec": pod_spec()});
        request("POST", &pool.path("api/v1", "pods?dryRun=All"), &probe)["kind"] == "Pod"
    };
    let hooks = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    change("POST", hooks, &configuration("nameless"));
    eventually("the webhook is in force", || !admits());

    for verb in ["plan", "apply"] {
        let run = drain(verb, "name: hook-1");
        run.assert_exit(1).assert_comment("local", "drain", "inject.example.com");
        run.assert_comment("local", "drain", "no subject alternative name (SAN)");
    }
    assert!(!is_cordoned("hook-1"));
    pool.assert_untouched(&pod);

    change("PATCH", &format!("{hooks}/hook"), &configuration("named"));
    eventually("the webhook works", admits);
    drain("apply", "name: hook-1").assert_exit(0).assert_changed("local", &["drain"]);
}

#[test]
fn a_drain_refuses_what_kubectl_refuses_until_each_flag_allows_it() {
    if !has_kubernetes() {
        return;
    }
    let pool = Pool::new("rules");
    pool.workload("daemonsets");
    let create = |metadata: Value, volumes: Value| {
        let mut spec = pod_spec();
        (spec["nodeName"], spec["volumes"]) = ("rules-1".into(), volumes);
        change("POST", &pool.path("api/v1", "pods"), &json!({"metadata": metadata, "spec": spec}));
    };
    create(json!({"name": "bare", "labels": {"turn": "first"}}), json!([]));
    create(json!({"name": "scratch"}), json!([{"name": "data", "emptyDir": {}}]));
    create(
        json!({"name": "mirror", "annotations": {"kubernetes.io/config.mirror": "1"}}),
        json!([]),
    );
    let on_node = || pool.pods().iter().filter(|pod| pod["spec"]["nodeName"] == "rules-1").count();
    eventually("the DaemonSet's pod is placed", || on_node() == 4);

    let run = drain("apply", "name: rules-1");
    for part in
        ["rules/bare has no controller", "rules/scratch has an emptyDir", "ignore_daemonsets"]
    {
        run.assert_exit(1).assert_comment("local", "drain", part);
    }
    assert!(!is_cordoned("rules-1") && on_node() == 4);

    let evicted = |arguments| {
        drain("apply", arguments).assert_exit(0).state("local", "drain")["changes"]["evicted"]
            .take()
    };
    assert_eq!(
        evicted("name: rules-1, force: true, pod_selector: turn=first"),
        json!(["rules/bare"])
    );
    let all = "name: rules-1, force: true, ignore_daemonsets: true, delete_emptydir_data: true";
    assert_eq!(evicted(all), json!(["rules/scratch"]));
    assert_eq!(on_node(), 2);
}

#[test]
fn a_saved_plan_drains_a_pod_that_an_earlier_drain_moves_and_uncordons_afterwards() {
    if !has_kubernetes() {
        return;
    }
    let pool = Pool::new("saved");
    pool.workload("statefulsets");
    pool.running("web-0");
    let project = Project::new();
    project.state(
        "main.sls",
        "
        first: {kubernetes.drained: [name: saved-1]}
        moved: {kubernetes.ready: [workload: statefulset/web, namespace: saved]}
        reopened: {kubernetes.uncordoned: [name: saved-1]}
        second: {kubernetes.drained: [name: saved-2]}
    ",
    );
    let plan = saltmarsh(&project, &["plan", "main", "-o", "plan"]).run();
    plan.assert_exit(2).assert_changed("local", &["first", "reopened", "second"]);
    plan.assert_comment("local", "second", "any pod that has reached it");

    let apply = project.saltmarsh(&["apply", "--plan", "plan"]).json();
    let apply = apply.env("KUBECONFIG", kubeconfig()).run();
    apply.assert_exit(0).assert_changed("local", &["first", "reopened", "second"]);
    assert_eq!(pool.running("web-0")["spec"]["nodeName"], "saved-1");
}

#[test]
fn a_drain_ends_when_a_pod_tolerates_the_cordon_or_is_pinned_to_the_node() {
    if !has_kubernetes() {
        return;
    }
    let pool = Pool::new("tolerant");
    let (mut tolerant, mut pinned) = (pod_spec(), pod_spec());
    (tolerant["tolerations"], pinned["nodeName"]) =
        (json!([{"operator": "Exists"}]), "tolerant-1".into());
    pool.workload_with("deployments", json!({"app": "tolerant"}), tolerant);
    pool.workload_with("replicasets", json!({"app": "pinned"}), pinned);
    let on_node =
        || pool.pods().iter().filter(|pod| pod["spec"]["nodeName"] == "tolerant-1").count();
    eventually("both pods are placed", || on_node() == 2);

    drain("plan", "name: tolerant-1").assert_comment("local", "drain", "tolerates the cordon");
    let run = drain("apply", "name: tolerant-1, timeout: 2m");
    for cause in ["it tolerates the cordon", "its controller puts it there"] {
        run.assert_exit(0).assert_comment(
            "local",
            "drain",
            &format!("has come back and stays, as {cause}"),
        );
    }
    assert_eq!(run.state("local", "drain")["changes"]["evicted"].as_array().unwrap().len(), 3);
}

#[test]
fn a_drain_gives_up_on_a_pod_that_it_evicted_and_takes_a_foreign_daemonset_for_any_controller() {
    if !has_kubernetes() {
        return;
    }
    let pool = Pool::new("dead");
    let owner = json!({"apiVersion": "apps.kruise.io/v1alpha1", "kind": "DaemonSet", "name": "a", "uid": "1", "controller": true});
    let metadata =
        json!({"name": "stuck", "labels": {"untended": "yes"}, "ownerReferences": [owner]});
    let mut spec = pod_spec();
    spec["nodeName"] = "dead-1".into();
    change("POST", &pool.path("api/v1", "pods"), &json!({"metadata": metadata, "spec": spec}));
    let run = drain(
        "apply",
        "name: dead-1, grace_period: 1, skip_wait_for_delete_timeout: 1, timeout: 2m",
    );
    run.assert_exit(0).assert_comment("local", "drain", "pod dead/stuck has not stopped");
    assert!(pool.pods()[0]["metadata"]["deletionTimestamp"].is_string());

    drain("apply", "name: dead-9").assert_exit(1).assert_says("there is no node dead-9");
    drain("apply", "name: dead-9, missing_ok: true").assert_exit(0).assert_changed("local", &[]);
}

#[test]
fn only_a_cordon_with_the_same_reason_is_lifted() {
    if !has_kubernetes() {
        return;
    }
    Pool::new("reason");
    let by_hand = |node: &str, cordoned: bool| {
        let path = format!("/api/v1/nodes/{node}?fieldManager=kubectl");
        change("PATCH", &path, &json!({"spec": {"unschedulable": cordoned.then_some(true)}}));
    };
    let annotations = || get("/api/v1/nodes/reason-1")["metadata"]["annotations"].take();
    by_hand("reason-2", true);
    let project = Project::new();
    project.state(
        "main.sls",
        "
        {% for it in [1, 2] %}
        drain-{{ it }}: {kubernetes.drained: [name: reason-{{ it }}, reason: upgrade]}
        other-{{ it }}: {kubernetes.uncordoned: [name: reason-{{ it }}, reason: repair]}
        open-{{ it }}: {kubernetes.uncordoned: [name: reason-{{ it }}, reason: upgrade]}
        {% endfor %}
        ",
    );
    let plan = saltmarsh(&project, &["plan", "main", "-o", "plan"]).run();
    for run in [plan, apply_plan(&project)] {
        run.assert_changed("local", &["drain-1", "open-1"]).assert_failed("local", &[]);
    }
    assert!(!is_cordoned("reason-1") && is_cordoned("reason-2") && annotations().is_null());

    // kubectl leaves the annotation, which must not make the admin's later cordon ours.
    project.state("shut.sls", "reason-1: {kubernetes.cordoned: [reason: upgrade]}");
    saltmarsh(&project, &["apply", "shut"]).run().assert_exit(0);
    by_hand("reason-1", false);
    by_hand("reason-1", true);
    assert_eq!(annotations(), json!({"saltmarsh/cordon-reason": "upgrade"}));
    saltmarsh(&project, &["apply", "main"]).run().assert_exit(0).assert_changed("local", &[]);
    assert!(is_cordoned("reason-1"));
}
