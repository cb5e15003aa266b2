use crate::support::{Lab, Project, local_hosts, repository};

const HOSTS: [&str; 6] = ["n1", "n2", "n3", "n4", "n5", "n6"];

/// Each host logs `in` and `out`, and those in pillar `bad` fail between the two.
fn logged_section(rollout: &str) -> Project {
    let project = local_hosts(&HOSTS);
    project.state("main.sls", &"
        enter:
          cmd.run:
            - name: echo in {{ grains.id }} >>$ROOT/log; sleep 0.1
            - rollout: ROLLOUT
        leave:
          cmd.run:
            - name: echo out {{ grains.id }} >>$ROOT/log; test {{ grains.id in pillar.get('bad', []) }} = False
            - rollout: ROLLOUT
        $ROOT/after-{{ grains.id }}: file.touch
    ".replace("ROLLOUT", rollout));
    project
}

/// The hosts that entered, after checking that each batch began only when the last had left.
fn entered(project: &Project, batch: usize) -> Vec<String> {
    let log = project.read("root/log");
    let lines: Vec<&str> = log.lines().collect();
    let mut hosts = Vec::new();
    for (lines, expected) in lines.chunks(2 * batch).zip(HOSTS.chunks(batch)) {
        assert!(lines.iter().all(|line| expected.iter().any(|host| line.ends_with(host))), "{log}");
        hosts.extend(lines.iter().filter_map(|line| line.strip_prefix("in ")).map(str::to_owned));
    }
    hosts.sort();
    hosts
}

#[test]
fn hosts_go_through_a_section_a_batch_at_a_time() {
    for (rollout, batch) in
        [("{group: web}", 1), ("{group: web, batch: 34%}", 2), ("{group: web, batch: 4}", 4)]
    {
        let project = logged_section(rollout);
        project.with_roots(&["apply", "main"]).run().assert_exit(0);
        assert_eq!(entered(&project, batch), HOSTS);
    }
}

#[test]
fn too_many_failures_keep_the_other_hosts_out_of_the_section_only() {
    let project = logged_section("{group: web, max_fail: 1}");
    let run =
        project.with_roots(&["apply", "main", "--pillar", r#"{"bad": ["n2", "n4"]}"#]).json().run();
    run.assert_exit(1).assert_failed("n6", &["enter", "leave"]).assert_comment(
        "n5",
        "enter",
        "rollout web stopped",
    );
    assert_eq!(entered(&project, 1), HOSTS[..4]);
    assert!(project.path("root/after-n6").exists());
}

#[test]
fn batch_makes_the_whole_run_a_rollout() {
    let project = logged_section("null");
    let run = project
        .with_roots(&["apply", "main", "--batch", "2", "--pillar", r#"{"bad": ["n3"]}"#])
        .run();
    run.assert_exit(1).assert_says("--batch stopped");
    assert_eq!(entered(&project, 2), HOSTS[..4]);
    assert!(!project.path("root/after-n5").exists());
}

#[test]
fn a_group_whose_states_disagree_does_not_compile() {
    let project = logged_section("{group: web, batch: {{ 2 if grains.id == 'n3' else 1 }} }");
    project.with_roots(&["apply", "main"]).run().assert_exit(3).assert_says("disagree on `batch`");
}

#[test]
fn the_rolling_web_example_stops_at_the_first_unhealthy_host() {
    let Some(lab) = Lab::with_systemd(3) else { return };
    let project = Project::new();
    let example = repository("formulas/examples/rolling-web");
    let deploy = |pillar: &str| {
        let command =
            project.saltmarsh(&["apply", "highstate", "--pillar", pillar]).in_folder(&example);
        lab.on_controller(command.args(["--inventory".into(), lab.path("roster")]).json()).run()
    };
    let served = |host| {
        lab.sh(host, "python3 -c \"import urllib.request as u; print(u.urlopen('http://localhost:8080/version').read().decode().strip())\"")
    };

    deploy("{}").assert_exit(0);
    deploy("{}").assert_exit(0).assert_changed("h2", &[]);
    deploy(r#"{"web": {"version": "1.1"}}"#).assert_exit(0);
    assert_eq!(lab.hosts().map(served).collect::<Vec<_>>(), ["1.1"; 3]);

    // The server of this release listens on an address that the health check does not reach.
    let broken = deploy(r#"{"web": {"version": "2.0", "bind": "127.0.0.9", "patience": "2s"}}"#);
    broken.assert_exit(1).assert_comment("h1", "web-healthy", "timed out after 2s");
    broken.assert_comment("h2", "web-service", "rollout web stopped");
    assert_eq!(["h2", "h3"].map(served), ["1.1"; 2]);
    lab.assert_clean();
}
