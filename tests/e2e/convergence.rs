//! The benchmark's tree of 100 states.

use crate::support::{Invocation, Lab, Project, repository};

pub fn workload(project: &Project, lab: &Lab, arguments: &[&str]) -> Invocation {
    let tree = repository("tests/bench/salt");
    let command = (project.saltmarsh(arguments).args(["highstate"]).json())
        .args(["--inventory".into(), lab.path("roster")])
        .args([
            "--states".into(),
            tree.join("states"),
            "--pillar-root".into(),
            tree.join("pillar"),
        ]);
    lab.on_controller(command)
}

/// Every path that the tree could touch, with the time of its last change.
fn footprint(lab: &Lab, host: &str) -> String {
    lab.sh(host, "find /etc /home /srv /opt /usr/local /var/log/[abs]* -printf '%p %C@\\n' | sort")
}

/// Paths, modes, owners, contents, accounts and services. A fresh host lacks some of its folders.
pub fn manifest(lab: &Lab) -> String {
    let script = include_str!("../bench/manifest").replace("set -euo pipefail", "");
    lab.exec("h1", &["bash"]).stdin(script).run().stdout
}

#[test]
fn the_benchmark_tree_ends_as_under_salt_and_then_rests() {
    let Some(lab) = Lab::with_systemd(3) else { return };
    let project = Project::new();
    let footprints = || Vec::from_iter(lab.hosts().map(|host| footprint(&lab, host)));

    let (fresh, before) = (footprints(), manifest(&lab));
    let dry = workload(&project, &lab, &["apply", "--test"]).run();
    dry.assert_exit(0);
    assert!(fresh == footprints(), "the dry run wrote something");

    let first = workload(&project, &lab, &["apply"]).run();
    first.assert_exit(0);
    for host in lab.hosts() {
        assert_eq!(first.states(host).len(), 100);
        assert_eq!(dry.changed(host), first.changed(host), "the forecast for {host}");
        lab.sh(host, "for unit in api auth billing search web; do systemctl is-active $unit; done");
    }
    let after = manifest(&lab);
    let added: Vec<_> = after.lines().filter(|new| before.lines().all(|old| old != *new)).collect();
    assert_eq!(added, Vec::from_iter(include_str!("recorded/workload.manifest").lines()));

    let converged = footprints();
    let second = workload(&project, &lab, &["apply"]).run();
    for host in lab.hosts() {
        second.assert_exit(0).assert_changed(host, &[]);
    }
    workload(&project, &lab, &["plan"]).run().assert_exit(0);
    assert!(converged == footprints(), "the second run wrote something");
    lab.assert_clean();
}
