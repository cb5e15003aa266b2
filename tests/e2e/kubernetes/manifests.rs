use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use saltmarsh_model::Digest;
use serde_json::json;

use super::cluster::{Pool, apply_plan, change, eventually, get, kubeconfig, run, saltmarsh};
use crate::support::{Finished, Project, has_kubernetes, local_hosts};

const SHOP: &str = "
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: &labels {app: web}}
      template:
        metadata: {labels: *labels}
        spec:
          containers: [{name: main, image: 'web:{{ tag }}'}, {name: side, image: side}]
          volumes: [{name: site, configMap: {name: site, defaultMode: 0440}}]
    ---
    apiVersion: v1
    kind: List
    items:
      - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [port: 80]}}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: once}
        spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}
";

fn shown(run: &Finished, id: &str, object: &str) -> String {
    let state = run.state("local", id);
    state["changes"][object]["diff"].as_str().unwrap_or_else(|| panic!("{state}")).to_owned()
}

fn is_there(path: &str) -> bool {
    get(path)["code"] != 404
}

#[test]
fn a_saved_plan_holds_objects_to_the_servers_diff_while_their_status_moves() {
    if !has_kubernetes() {
        return;
    }
    let (pool, project) = (Pool::new("shop"), Project::new());
    let web = pool.path("apis/apps/v1", "deployments/web");
    let plan = |tag: u32, more: &str| {
        let source = format!("source: salt://shop.yaml, template: jinja, context: {{tag: {tag}}}");
        let access = "namespace: shop, kube_context: token";
        project.state(
            "main.sls",
            &format!("shop: {{kubernetes.applied: [{source}, {access}, {more}]}}"),
        );
        saltmarsh(&project, &["plan", "main", "-o", "plan"]).run()
    };
    project.state("shop.yaml", SHOP);
    let first = plan(1, "");
    let diff = shown(first.assert_exit(2), "shop", "Deployment shop/web");
    assert!(diff.contains("+  replicas: 1\n") && diff.contains("defaultMode: 288"), "{diff}");
    first.assert_never_says("managedFields").assert_never_says("resourceVersion");
    assert!(shown(&first, "shop", "Service shop/web").contains("nodePort: <chosen by the server>"));
    assert!(!is_there(&web));
    apply_plan(&project).assert_exit(0).assert_changed("local", &["shop"]);
    assert_eq!(get(&web)["metadata"]["managedFields"][0]["manager"], "saltmarsh");
    plan(1, "").assert_exit(0).assert_comment("local", "shop", "3 objects are up to date");

    let diff = shown(&plan(2, ""), "shop", "Deployment shop/web");
    let lines = "       - name: main\n-        image: web:1\n+        image: web:2\n";
    assert!(diff.ends_with(lines), "{diff}");
    change(
        "PATCH",
        &web,
        &json!({"metadata": {"labels": {"seen": "yes"}}, "spec": {"replicas": 2}}),
    );
    eventually("the status moves", || get(&web)["status"]["availableReplicas"] == 2);
    apply_plan(&project).assert_exit(0).assert_changed("local", &["shop"]);
    assert_eq!(get(&web)["spec"]["replicas"], 2);

    let by_hand = |image: &str| {
        let containers =
            json!([{"name": "main", "image": image}, {"name": "side", "image": "side"}]);
        let patch = json!({"spec": {"template": {"spec": {"containers": containers}}}});
        change("PATCH", &format!("{web}?fieldManager=admin"), &patch);
    };
    let image = || get(&web)["spec"]["template"]["spec"]["containers"][0]["image"].take();
    by_hand("web:fix");
    for part in ["Deployment shop/web", "conflict with \"admin\"", ".image", "force_conflicts"] {
        plan(3, "").assert_exit(1).assert_comment("local", "shop", part);
    }
    plan(3, "force_conflicts: true").assert_exit(2);
    by_hand("web:newer-fix");
    apply_plan(&project).assert_exit(5);
    assert_eq!(image(), "web:newer-fix");
    plan(3, "force_conflicts: true").assert_exit(2);
    apply_plan(&project).assert_exit(0);
    assert_eq!(image(), "web:3");
}

#[test]
fn a_change_in_the_middle_of_a_saved_plan_stops_it() {
    if !has_kubernetes() {
        return;
    }
    let (pool, project) = (Pool::new("midway"), Project::new());
    let path = pool.path("api/v1", "configmaps/site");
    change(
        "POST",
        &pool.path("api/v1", "configmaps"),
        &json!({"metadata": {"name": "site"}, "data": {"a": "1"}}),
    );
    project.state(
        "main.sls",
        "
        pause: {cmd.run: [name: 'touch $ROOT/paused; until test -e $ROOT/go; do sleep 0.1; done']}
        site:
          kubernetes.applied:
            - force_conflicts: true
            - objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: midway}, data: {a: '2'}}]
        ",
    );
    saltmarsh(&project, &["plan", "main", "-o", "plan"]).run().assert_exit(2);
    std::thread::scope(|scope| {
        let applying = scope.spawn(|| apply_plan(&project));
        eventually("it pauses", || project.path("root/paused").exists());
        change("PATCH", &path, &json!({"data": {"a": "by hand"}}));
        project.write("root/go", "");
        applying.join().unwrap().assert_exit(5).assert_says("has changed since the plan was made");
    });
    assert_eq!(get(&path)["data"]["a"], "by hand");
}

#[test]
fn new_namespaces_and_kinds_are_not_known_yet_and_are_applied_and_deleted_in_one_run() {
    if !has_kubernetes() {
        return;
    }
    let project = Project::new();
    let widgets = |fields: &str, spec: &str| {
        let text = format!(
            "
            {{apiVersion: example.com/v1, kind: Widget, metadata: {{name: own, namespace: fresh}}, spec: {spec}}}
            ---
            apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            metadata: {{name: widgets.example.com}}
            spec:
              group: example.com
              names: {{kind: Widget, plural: widgets}}
              scope: Namespaced
              versions:
                - name: v1
                  served: true
                  storage: true
                  schema: {{openAPIV3Schema: {{type: object, properties: {{spec: {{type: object, properties: {fields}}}}}}}}}
            "
        );
        project.state("widgets.yaml", &text);
    };
    widgets("{size: {type: integer}}", "{size: 1}");
    project.state(
        "main.sls",
        "
        space: {kubernetes.applied: [objects: {apiVersion: v1, kind: Namespace, metadata: {name: fresh}}]}
        kinds: {kubernetes.applied: [source: salt://widgets.yaml]}
        later:
          kubernetes.applied:
            - namespace: fresh
            - contents: |
                {apiVersion: example.com/v1, kind: Widget, metadata: {name: later}}
                ---
                {apiVersion: v1, kind: ConfigMap, metadata: {name: site}}
        ",
    );
    let plan = saltmarsh(&project, &["plan", "main", "-o", "plan"]).run();
    for id in ["kinds", "later"] {
        plan.assert_exit(2).assert_comment(
            "local",
            id,
            "known after the change to CustomResourceDefinition",
        );
    }
    apply_plan(&project).assert_exit(0).assert_changed("local", &["space", "kinds", "later"]);
    saltmarsh(&project, &["plan", "main"]).run().assert_exit(0);

    widgets("{size: {type: integer}, colour: {type: string}}", "{colour: red}");
    saltmarsh(&project, &["apply", "main"])
        .run()
        .assert_exit(0)
        .assert_changed("local", &["kinds"]);
    let own = "/apis/example.com/v1/namespaces/fresh/widgets/own";
    assert_eq!(get(own)["spec"], json!({"colour": "red"}));

    project.state("gone.sls", "gone: {kubernetes.absent: [source: salt://widgets.yaml]}");
    saltmarsh(&project, &["plan", "gone"]).run().assert_exit(2);
    assert!(is_there(own));
    saltmarsh(&project, &["apply", "gone"]).run().assert_exit(0).assert_changed("local", &["gone"]);
    assert!(!is_there(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com"
    ));
    saltmarsh(&project, &["apply", "gone"]).run().assert_exit(0).assert_changed("local", &[]);
}

#[test]
fn absent_waits_for_the_object_that_it_deleted_and_spares_its_successor() {
    if !has_kubernetes() {
        return;
    }
    let (pool, project) = (Pool::new("absent"), Project::new());
    let (all, path) = (pool.path("api/v1", "configmaps"), pool.path("api/v1", "configmaps/held"));
    change(
        "POST",
        &all,
        &json!({"metadata": {"name": "held", "finalizers": ["example.com/hold"]}}),
    );
    let state = "held: {kubernetes.absent: [kind: ConfigMap, namespace: absent, timeout: 5m]}";
    let stuck = run("apply", &state.replace("5m", "3"));
    stuck.assert_exit(1).assert_comment("local", "held", "it has the finalizer example.com/hold");
    let same = "{apiVersion: v1, kind: ConfigMap, metadata: {name: held, namespace: absent}}";
    let applied = run("apply", &format!("held: {{kubernetes.applied: [objects: {same}]}}"));
    applied.assert_exit(1).assert_says("it is being deleted");

    let running = saltmarsh(project.state("main.sls", state), &["apply", "main"]).spawn();
    running.wait_for_output("waiting until ConfigMap absent/held is gone");
    running.signal(crate::support::Signal::STOP);
    change("PATCH", &path, &json!({"metadata": {"finalizers": null}}));
    change("POST", &all, &json!({"metadata": {"name": "held"}}));
    running.signal(crate::support::Signal::CONT);
    running.wait().assert_exit(0).assert_changed("local", &["held"]);
    assert!(is_there(&path));

    let budget = json!({"metadata": {"name": "old"}, "spec": {"minAvailable": 1}});
    change("POST", &pool.path("apis/policy/v1", "poddisruptionbudgets"), &budget);
    pool.workload("deployments");
    let states = "
        absent-1: {kubernetes.absent: [kind: Node]}
        web: {kubernetes.absent: [kind: deployment, namespace: absent]}
        old: {kubernetes.absent: [kind: PodDisruptionBudget, api_version: policy/v1beta1, namespace: absent]}
        typo: {kubernetes.absent: [kind: Deploymnet]}
        typo-in-apps: {kubernetes.absent: [kind: Deploymnet, api_version: apps/v1]}
        absent-2: {kubernetes.absent: [kind: Node, namespace: absent]}
    ";
    let first = run("apply", states);
    first.assert_changed("local", &["absent-1", "web", "old"]);
    first.assert_failed("local", &["typo", "typo-in-apps", "absent-2"]);
    assert!(!is_there("/api/v1/nodes/absent-1") && is_there("/api/v1/nodes/absent-2"));
    run("apply", states).assert_changed("local", &[]);
}

#[test]
fn bad_manifests_change_nothing() {
    if !has_kubernetes() {
        return;
    }
    let pool = Pool::new("bad");
    let good = "{apiVersion: v1, kind: ConfigMap, metadata: {name: good}}";
    let cases = [
        ("{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, dato: {}}", ".dato"),
        (
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: other}}",
            "is not in `namespace`",
        ),
        ("{apiVersion: no.example.com/v1, kind: Thing, metadata: {name: b}}", "has no kind Thing"),
        ("{apiVersion: v1, kind: Node, metadata: {name: phantom}}", "there is no node phantom"),
        (good, "in the manifests twice"),
    ];
    let state = |(place, (object, _)): (usize, &(&str, &str))| {
        format!("s{place}: {{kubernetes.applied: [namespace: bad, objects: [{good}, {object}]]}}\n")
    };
    let states: String = cases.iter().enumerate().map(state).collect();
    for verb in ["plan", "apply"] {
        let run = run(verb, &states);
        for (place, (_, cause)) in cases.iter().enumerate() {
            run.assert_exit(1).assert_comment("local", &format!("s{place}"), cause);
        }
        assert_eq!(run.failed("local").len(), cases.len());
    }
    assert!(!is_there(&pool.path("api/v1", "configmaps/good")));
    let nowhere = format!("a: {{kubernetes.applied: [namespace: nowhere, objects: {good}]}}");
    run("plan", &nowhere).assert_exit(1).assert_says("not found");

    for (arguments, cause) in [
        ("", "give exactly one of"),
        ("contents: '# nothing'", "there is no object in it"),
        ("contents: 'a: ['", "line"),
        ("objects: [kind: Pod]", "object 1: `apiVersion` is missing"),
        ("objects: [], source_hash: abc", "`source_hash` needs `source`"),
        ("source: /a, context: {a: b}", "needs `template`"),
        ("source: /a, context: a, kube_context: b", "`context` must be"),
    ] {
        run("plan", &format!("a: {{kubernetes.applied: [{arguments}]}}"))
            .assert_exit(1)
            .assert_says(cause);
    }
}

#[test]
fn manifests_come_from_the_host_and_the_web_with_their_hashes() {
    if !has_kubernetes() {
        return;
    }
    let (pool, project) = (Pool::new("sources"), Project::new());
    let manifest =
        |name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}\n");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/a.yaml", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let body = manifest("web");
            let head =
                format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}", body.len());
            write!(client, "{head}\r\n\r\n{body}").ok();
        }
    });
    let (on_host, [of_host, of_web]) =
        (manifest("host"), ["host", "web"].map(|it| Digest::of(manifest(it))));
    project.write("root/other.yaml", &manifest("other"));
    project.state(
        "main.sls",
        &format!(
            "
            $ROOT/a.yaml: {{file.managed: [contents: {on_host:?}]}}
            host: {{kubernetes.applied: [namespace: sources, source: $ROOT/a.yaml, source_hash: '{of_host}']}}
            web: {{kubernetes.applied: [namespace: sources, source: '{url}', source_hash: '{of_web}']}}
            peer: {{kubernetes.applied: [namespace: sources, source: 'host://local$ROOT/other.yaml']}}
            wrong-host: {{kubernetes.applied: [source: $ROOT/other.yaml, source_hash: '{of_web}']}}
            wrong-web: {{kubernetes.applied: [source: '{url}', source_hash: '{of_host}']}}
            unhashed: {{kubernetes.applied: [source: '{url}']}}
            "
        ),
    );
    for verb in ["plan", "apply"] {
        let run = saltmarsh(&project, &[verb, "main"]).run();
        run.assert_failed("local", &["wrong-host", "wrong-web", "unhashed"]);
        run.assert_comment("local", "host", "create ConfigMap sources/host");
    }
    for name in ["host", "web", "other"] {
        assert!(is_there(&pool.path("api/v1", &format!("configmaps/{name}"))));
    }
}

#[test]
fn a_worker_delegates_its_labels_taints_and_drain_and_they_wait_for_its_node() {
    if !has_kubernetes() {
        return;
    }
    let project = local_hosts(&["chief", "late-1"]);
    project.write_executable("root/kubelet", "#!/bin/sh\necho Kubernetes v1.34.3\n");
    project.state(
        "main.sls",
        "
        {% set admin = 'delegate_to: chief, kubeconfig: $ROOT/admin.conf' %}
        join: {cmd.run: [name: 'until test -e $ROOT/joined; do touch $ROOT/joining; sleep 0.1; done', creates: $ROOT/joined]}
        ready: {kubernetes.ready: [node: late-1, version_of: $ROOT/kubelet, {{ admin }}]}
        labels:
          kubernetes.applied: [objects: {apiVersion: v1, kind: Node, metadata: {name: late-1, labels: {role: db}}}, {{ admin }}]
        taint: {kubernetes.tainted: [name: late-1, key: db, effect: NoSchedule, {{ admin }}]}
        other: {kubernetes.absent: [kind: Node, name: late-2, {{ admin }}]}
        open: {kubernetes.uncordoned: [name: late-1, reason: upgrade, {{ admin }}]}
        ",
    );
    let command = |arguments: &[&str]| {
        project.with_roots(arguments).args(["-i", "roster", "-t", "late-1"]).json()
    };
    let folder = super::cluster::setting("folder");
    let config = std::fs::read_to_string(kubeconfig()).unwrap();
    let config = config
        .replace("ca.crt", &format!("{folder}/ca.crt"))
        .replace(" admin.", &format!(" {folder}/admin."));
    // First there is no kubeconfig, then no server, and then no node.
    command(&["plan", "main"]).run().assert_exit(2);
    let closed = TcpListener::bind("127.0.0.1:0").unwrap();
    project.write(
        "root/admin.conf",
        &config.replace(
            super::cluster::setting("url"),
            &format!("https://{}", closed.local_addr().unwrap()),
        ),
    );
    std::thread::spawn(move || closed.incoming().for_each(drop));
    command(&["plan", "main"]).run().assert_exit(2);
    project.write("root/admin.conf", &config);
    let late_2 = json!({"metadata": {"name": "late-2"}});
    change("POST", "/api/v1/nodes", &late_2);
    command(&["plan", "main", "-o", "plan"]).run().assert_exit(2);

    let running = project.saltmarsh(&["apply", "--plan", "plan"]).json().spawn();
    eventually("it joins", || project.path("root/joining").exists());
    change(
        "POST",
        "/api/v1/nodes",
        &json!({"metadata": {"name": "late-1", "labels": {"own": "yes"}}}),
    );
    super::cluster::report_ready("late-1", "v1.33.0");
    project.write("root/joined", "");
    running.wait_for_output("reports the version `v1.33.0`, not `v1.34.3`");
    super::cluster::report_ready("late-1", "v1.34.3+k3s1");
    let applied = running.wait();
    applied.assert_exit(0).assert_changed("late-1", &["join", "labels", "taint", "other"]);
    applied.assert_comment("late-1", "labels", "on chief: update Node late-1");
    assert_eq!(
        get("/api/v1/nodes/late-1")["metadata"]["labels"],
        json!({"own": "yes", "role": "db"})
    );
    command(&["plan", "main"]).run().assert_exit(0);

    project.write_executable("root/kubelet", "#!/bin/sh\necho broken\n");
    command(&["apply", "main"]).run().assert_comment(
        "late-1",
        "ready",
        "on late-1 gives no version: broken",
    );
}
