//! The example projects, and the demo.

use crate::support::{Invocation, Lab, Project, repository};

#[test]
fn the_load_balancer_example_deploys_without_a_failed_request() {
    let Some(lab) = Lab::with_systemd(3) else { return };
    lab.stock(&["haproxy", "nginx", "socat"]);
    let project = Project::new();
    let example = repository("formulas/examples/load-balancer/.");
    Invocation::new("cp").args(["-r".into(), example, project.path("")]).run().assert_exit(0);
    project.saltmarsh(&["check"]).run().assert_exit(3).assert_says("README.md says how");
    let entries = [("lb1", "h1", "balancer"), ("web1", "h2", "web"), ("web2", "h3", "web")];
    let entries = entries
        .map(|(id, host, group)| lab.roster_entry(id, host, "root", &format!("groups: [{group}]")));
    project.write("roster", &entries.concat());
    project.write("age-recipients.txt", &project.saltmarsh(&["secret", "keygen"]).run().stdout);
    let secret = project.saltmarsh(&["secret", "encrypt"]).stdin("hunter2").run().stdout.clone();
    project.pillar("secrets.sls", &format!("stats_password: {secret}"));
    project.saltmarsh(&["check"]).run().assert_exit(0);

    let deploy = |release: &str| {
        let pillar = format!(r#"{{"release": "{release}"}}"#);
        let apply = project.saltmarsh(&["apply", "highstate", "--confirm", "--pillar", &pillar]);
        lab.on_controller(apply).stdin("y\n").run()
    };
    deploy("1").assert_exit(0).assert_never_says("hunter2");
    deploy("1").assert_exit(0).assert_never_says("Apply this plan?");
    assert!(lab.read("h2", "/home/deploy/.ssh/authorized_keys").starts_with("ssh-ed25519 "));
    assert!(lab.read("h1", "/etc/haproxy/haproxy.cfg").contains("admin:hunter2"));

    let client = "import time, urllib.request as web
for _ in range(3000):
    print(web.urlopen('http://localhost/').read().decode().strip(), flush=True); time.sleep(0.05)";
    let mut client = lab.exec("h1", &["python3", "-c", client]).spawn();
    client.wait_for_output("release 1 on web2");
    deploy("2").assert_exit(0).assert_says("on lb1").assert_says("DRAIN, open requests: 0");
    client.wait_for_output("release 2 on web1");
    client.wait_for_output("release 2 on web2");
    assert!(client.is_running(), "{}", client.output());
    assert_eq!(lab.read("h2", "/srv/site/migrations"), "1\n2\n");
    assert!(!lab.exists("h3", "/srv/site/migrations"));
    deploy("2").assert_exit(0).assert_never_says("Apply this plan?");

    let site = project.read("states/web/files/site.conf.jinja");
    project.state("web/files/site.conf.jinja", &site.replace("/srv/site/", "/srv/nowhere/"));
    let bad = project.saltmarsh(&[
        "apply",
        "highstate",
        "--pillar",
        r#"{"release": "3", "patience": "2s"}"#,
    ]);
    lab.on_controller(bad).run().assert_exit(1).assert_says("on_failure: taking back web1");
    let seen = client.output().len();
    for answer in ["release 2 on web1", "release 2 on web2"] {
        crate::support::wait_until(answer, || client.output()[seen..].contains(answer));
    }
    assert!(client.is_running(), "{}", client.output());
    // This goes on with what lay before the section.
    lab.on_controller(project.saltmarsh(&["undo"])).run().assert_exit(0);
    assert_eq!(lab.read("h2", "/srv/site/migrations"), "1\n2\n");
    assert!(!lab.exists("h2", "/srv/site/3") && !lab.exists("h3", "/srv/site/3"));
    lab.assert_clean();
}

#[test]
fn the_other_examples_pass_check() {
    for name in ["extensions", "hello", "node-upgrade", "rolling-web"] {
        let (project, example) = (Project::new(), repository("formulas/examples").join(name));
        let check = project.saltmarsh(&["check"]).in_folder(&example).run();
        check.assert_exit(0).assert_says("0 errors, 0 warnings");
    }
}

#[test]
fn the_demo_runs_and_leaves_nothing() {
    let project = Project::new();
    let demo = Invocation::new(repository("tests/demo")).args([env!("CARGO_BIN_EXE_saltmarsh")]);
    let run = demo.env("HOME", project.path("home")).env("TMPDIR", project.path("tmp")).run();
    run.assert_exit(0).assert_says("-workers = 64");
    for folder in ["home", "tmp"] {
        assert_eq!(project.path(folder).read_dir().unwrap().count(), 0, "{folder} is not empty");
    }
}
