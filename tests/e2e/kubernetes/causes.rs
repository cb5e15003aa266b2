//! What a wait says about why it is not over.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use super::cluster::{Pool, change, eventually, pod_spec, run};
use crate::support::{Project, has_kubernetes};

fn wait(namespace: &str, kind: &str) -> String {
    format!("{kind}: {{kubernetes.ready: [workload: {kind}/web, namespace: {namespace}]}}\n")
}

#[test]
fn ready_shows_why_each_kind_of_controller_cannot_create_its_pods() {
    if !has_kubernetes() {
        return;
    }
    let pool = Pool::new("refused");
    let mut spec = pod_spec();
    spec["priorityClassName"] = "lost".into();
    for kind in ["deployment", "statefulset", "daemonset"] {
        pool.workload_with(&format!("{kind}s"), json!({"app": kind}), spec.clone());
        eventually("the event is shown", || {
            let comment =
                run("plan", &wait("refused", kind)).state("local", kind)["comment"].to_string();
            comment.contains("FailedCreate") && comment.contains("no PriorityClass with name lost")
        });
    }

    let web = pool.path("apis/apps/v1", "deployments/web");
    change("PATCH", &web, &json!({"spec": {"progressDeadlineSeconds": 1}}));
    let given_up = run("apply", &wait("refused", "deployment"));
    for part in ["exceeded its progress deadline", "no PriorityClass with name lost"] {
        given_up.assert_exit(1).assert_comment("local", "deployment", part);
    }
    run("plan", &wait("refused", "deployment")).assert_exit(2);
}

#[test]
fn ready_shows_what_holds_a_pod_or_a_node_back() {
    if !has_kubernetes() {
        return;
    }
    let pool = Pool::new("held");
    pool.workload_with("statefulsets", json!({"untended": "yes"}), pod_spec());
    eventually("there is a pod", || !pool.pods().is_empty());
    let says = |cause: &str| {
        eventually(cause, || {
            run("plan", &wait("held", "statefulset")).says(&format!("pod web-0: {cause}"))
        });
    };
    let set = |status| {
        change("PATCH", &pool.path("api/v1", "pods/web-0/status"), &json!({"status": status}))
    };
    let container = |state, last| {
        let named = json!({"name": "main", "image": "none", "imageID": "", "ready": false, "restartCount": 1});
        let mut status = named;
        (status["state"], status["lastState"]) = (state, last);
        set(json!({"conditions": null, "containerStatuses": [status]}));
    };

    let unplaced =
        json!({"type": "PodScheduled", "status": "False", "message": "0/2 nodes are available"});
    set(json!({"conditions": [unplaced]}));
    says("FailedScheduling: 0/2 nodes are available");

    container(json!({"waiting": {"reason": "ContainerCreating"}}), json!({}));
    let about = json!({"kind": "Pod", "namespace": "held", "name": "web-0", "uid": pool.pods()[0]["metadata"]["uid"]});
    for (name, reason, year) in
        [("a", "FailedCreatePodSandBox", 2021), ("b", "FailedScheduling", 2020)]
    {
        let event = json!({
            "metadata": {"name": name}, "involvedObject": about, "type": "Warning", "reason": reason,
            "message": "no network", "lastTimestamp": format!("{year}-01-01T00:00:00Z"),
        });
        change("POST", &pool.path("api/v1", "events"), &event);
    }
    says("FailedCreatePodSandBox: no network");

    container(
        json!({"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}),
        json!({}),
    );
    says("ImagePullBackOff: no such image");
    let crashed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
    container(json!({"waiting": {"reason": "CrashLoopBackOff"}}), crashed);
    says("CrashLoopBackOff: container main exited with 137 (OOMKilled)");

    let unready =
        json!({"type": "Ready", "status": "False", "message": "cni plugin not initialized"});
    change("PATCH", "/api/v1/nodes/held-1/status", &json!({"status": {"conditions": [unready]}}));
    let node = run("plan", "node: {kubernetes.ready: [node: held-1, version: 1.34.3]}");
    node.assert_comment("local", "node", "not `1.34.3`; cni plugin not initialized");
}

/// A server that gives these answers, each a status with headers and a body, one after another.
fn scripted(project: &Project, answers: &'static [(&str, &str)]) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    project.write(
        "home/.kube/config",
        &format!(
            "
        current-context: c
        contexts: [{{name: c, context: {{cluster: c}}}}]
        clusters: [{{name: c, cluster: {{server: 'http://{address}'}}}}]
    "
        ),
    );
    std::thread::spawn(move || {
        for (mut client, (status, body)) in server.incoming().flatten().zip(answers) {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let length = body.len();
            write!(
                client,
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
            )
            .ok();
        }
    });
}

#[test]
fn a_server_that_is_busy_is_asked_again() {
    let project = Project::new();
    const BUSY: (&str, &str) = ("429 Too Many Requests\r\nRetry-After: 1", "busy");
    scripted(&project, &[BUSY, BUSY, ("200 OK", r#"{"spec": {"unschedulable": true}}"#)]);
    let run =
        project.state("main.sls", "a: kubernetes.cordoned").local(&["apply", "main"]).json().run();
    run.assert_exit(0).assert_comment("local", "a", "a is cordoned");
}

#[test]
fn errors_that_take_turns_are_each_shown_once() {
    let project = Project::new();
    const ONE: (&str, &str) = ("500 Error", "[-]etcd failed");
    const OTHER: (&str, &str) = ("500 Error", "[-]informers failed");
    scripted(&project, &[ONE, OTHER, ONE, OTHER, ("200 OK", "ok")]);
    let run =
        project.state("main.sls", "a: kubernetes.ready").local(&["apply", "main"]).json().run();
    for error in ["etcd failed", "informers failed"] {
        assert_eq!(run.assert_exit(0).stderr.matches(error).count(), 1, "{run}");
    }
}
