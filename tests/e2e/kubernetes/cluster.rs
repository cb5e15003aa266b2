//! One control plane for all the tests, each of which has a namespace and nodes of its own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Finished, Invocation, Project, kubernetes_programs, repository, wait_until};

/// The script stops its servers when this process ends and so closes its input.
static CONTROL_PLANE: LazyLock<(Child, Value)> = LazyLock::new(|| {
    let servers = kubernetes_programs("1.34").expect("the test must start with `has_kubernetes`");
    let mut script = Command::new("python3")
        .arg(repository("tests/e2e/kubernetes/control_plane.py"))
        .arg(servers)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(script.stdout.take().unwrap()).read_line(&mut line).unwrap();
    (script, serde_json::from_str(&line).expect("the control plane did not start"))
});

pub fn setting(name: &str) -> &'static str {
    CONTROL_PLANE.1[name].as_str().unwrap()
}

pub fn kubeconfig() -> String {
    format!("{}/kubeconfig", setting("folder"))
}

pub fn request(method: &str, path: &str, body: &Value) -> Value {
    let kind = if method == "PATCH" { "merge-patch+json" } else { "json" };
    let curl = Invocation::new("curl")
        .args(["-sS", "-X", method, "--cacert", &format!("{}/ca.crt", setting("folder"))])
        .args(["-H", &format!("Authorization: Bearer {}", setting("token"))])
        .args(["-H", &format!("Content-Type: application/{kind}")])
        .args((!body.is_null()).then(|| ["-d".to_owned(), body.to_string()]).into_iter().flatten());
    curl.args([format!("{}{path}", setting("url"))]).run().json()
}

pub fn get(path: &str) -> Value {
    request("GET", path, &Value::Null)
}

#[track_caller]
pub fn change(method: &str, path: &str, body: &Value) -> Value {
    let answer = request(method, path, body);
    assert_ne!(answer["status"], "Failure", "{method} {path}: {answer}");
    answer
}

pub fn is_cordoned(node: &str) -> bool {
    get(&format!("/api/v1/nodes/{node}"))["spec"]["unschedulable"] == true
}

pub fn report_ready(node: &str, version: &str) {
    let ready = json!({"type": "Ready", "status": "True"});
    let status =
        json!({"status": {"conditions": [ready], "nodeInfo": {"kubeletVersion": version}}});
    change("PATCH", &format!("/api/v1/nodes/{node}/status"), &status);
}

/// saltmarsh on this machine, with the cluster's kubeconfig in the environment.
pub fn saltmarsh(project: &Project, arguments: &[&str]) -> Invocation {
    project.local(arguments).json().env("KUBECONFIG", kubeconfig())
}

/// Runs `verb` on these states, in a project of their own.
pub fn run(verb: &str, states: &str) -> Finished {
    saltmarsh(Project::new().state("main.sls", states), &[verb, "main"]).run()
}

pub fn apply_plan(project: &Project) -> Finished {
    project.saltmarsh(&["apply", "--plan", "plan"]).json().env("KUBECONFIG", kubeconfig()).run()
}

pub fn pod_spec() -> Value {
    json!({"containers": [{"name": "main", "image": "none"}]})
}

/// A namespace, with the nodes `NAME-1` and `NAME-2` for its pods. The first is preferred.
pub struct Pool(&'static str);

impl Pool {
    pub fn new(name: &'static str) -> Self {
        change("POST", "/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        for node in [1, 2].map(|number| format!("{name}-{number}")) {
            let metadata = json!({"name": node, "labels": {"pool": name}});
            change("POST", "/api/v1/nodes", &json!({"metadata": metadata}));
        }
        Self(name)
    }

    pub fn path(&self, api: &str, rest: &str) -> String {
        format!("/{api}/namespaces/{}/{rest}", self.0)
    }

    /// A workload named `web`, of a kind such as `statefulsets`.
    pub fn workload(&self, kind: &str) {
        self.workload_with(kind, json!({"app": "web"}), pod_spec());
    }

    pub fn workload_with(&self, kind: &str, labels: Value, mut spec: Value) {
        spec["nodeSelector"] = json!({"pool": self.0});
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        let spec = json!({"selector": {"matchLabels": labels}, "template": template});
        let workload = json!({"metadata": {"name": "web"}, "spec": spec});
        change("POST", &self.path("apis/apps/v1", kind), &workload);
    }

    pub fn pods(&self) -> Vec<Value> {
        get(&self.path("api/v1", "pods"))["items"].as_array().unwrap().clone()
    }

    /// The pod of that name, once it runs.
    pub fn running(&self, name: &str) -> Value {
        let mut pod = Value::Null;
        eventually(&format!("{name} runs"), || {
            pod = get(&self.path("api/v1", &format!("pods/{name}")));
            pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
        });
        pod
    }

    #[track_caller]
    pub fn assert_untouched(&self, pod: &Value) {
        let now = self.running(pod["metadata"]["name"].as_str().unwrap());
        assert_eq!(now["metadata"]["uid"], pod["metadata"]["uid"]);
    }
}

#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    wait_until(what, || {
        std::thread::sleep(Duration::from_millis(200));
        condition()
    });
}
