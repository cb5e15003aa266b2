use crate::support::{Lab, Project, local_hosts, repository};

#[test]
fn the_benchmarks_plan_has_no_false_failure_and_is_kept() {
    let Some(lab) = Lab::with_systemd(2) else { return };
    let project = Project::new();
    let roots = [("--states", "states"), ("--pillar-root", "pillar")]
        .map(|(flag, root)| [flag.into(), repository("tests/bench/salt").join(root)]);
    let command = project.saltmarsh(&["plan", "highstate", "-o", "plan"]).args(roots.concat());
    let plan = lab.on_controller(command.args(["-i".into(), lab.path("roster")])).json().run();
    plan.assert_exit(2);

    let apply = lab.on_controller(project.saltmarsh(&["apply", "--plan", "plan"])).json().run();
    apply.assert_exit(0);
    for host in lab.hosts() {
        let states = plan.states(host).into_iter().zip(apply.states(host));
        let definite: Vec<_> = states.filter(|(planned, _)| planned["caveat"].is_null()).collect();
        assert!(definite.len() >= 85, "{plan}");
        for (planned, done) in definite {
            assert_eq!(
                done["status"],
                planned["status"].as_str().unwrap().replace("would_change", "changed"),
                "{planned:#}"
            );
        }
    }
    lab.assert_clean();
}

#[test]
fn what_a_package_may_bring_is_said_to_be_unknown_and_is_then_applied() {
    let Some(lab) = Lab::with_systemd(1) else { return };
    let project = Project::new();
    project.state(
        "main.sls",
        "
        package:
          pkg.installed: [{name: lab-daemon}]
        both:
          pkg.installed: [{pkgs: [lab-hello, lab-daemon]}]
        /usr/bin/lab-hello: file.absent
        /lib/systemd/system/lab-daemon.service:
          file.append: [{text: '# ours'}]
        lab-daemon:
          service.running: [{enable: true}]
        rescue:
          cmd.run: [{name: 'true'}, {onfail: [package]}]
    ",
    );
    let plan = project.on(&lab, &["plan", "main", "-o", "plan"]).json().run();
    plan.assert_exit(2).assert_failed("h1", &[]);
    assert!(
        plan.state("h1", "/usr/bin/lab-hello")["caveat"]
            .as_str()
            .unwrap()
            .starts_with("known after")
    );
    assert_eq!(plan.state("h1", "rescue")["caveat"], "runs if package fails");
    assert!(plan.state("h1", "lab-daemon")["result"].is_null());

    lab.on_controller(project.saltmarsh(&["apply", "--plan", "plan"])).run().assert_exit(0);
    lab.sh("h1", "systemctl is-active lab-daemon && test ! -e /usr/bin/lab-hello");
    project.on(&lab, &["plan", "main"]).run().assert_exit(0);
}

#[test]
fn a_plan_shows_common_changes_once_with_removals_waits_and_batches() {
    let project = local_hosts(&["db", "web1", "web2", "web3"]);
    project.write("root/shared", "old\n").write("root/doomed", "").state(
        "main.sls",
        "
        shared:
          file.managed: [{name: $ROOT/shared}, {contents: new}]
        {% if grains.id == 'db' %}
        $ROOT/doomed: file.absent
        {% else %}
        restart:
          cmd.wait:
            - name: 'true'
            - watch: [{file: shared, hosts: db}]
            - rollout: {group: web, batch: 2}
        {% endif %}
    ",
    );
    let plan = project.with_roots(&["plan", "main"]).run();
    assert_eq!(plan.assert_exit(2).stdout.matches("+new").count(), 1, "{plan}");
    plan.assert_says("db, web1, web2, web3 (4 hosts)\n  ~ shared")
        .assert_says("web1, web2, web3 (3 hosts)\n  ~ restart");
    plan.assert_says("doomed  file.absent  destructive").assert_says("2 to change, 1 destructive");
    plan.assert_says("restart on web1, web2, web3 waits for file: shared on db");
    plan.assert_says("rollout web, in 2 batches:\n    batch 1: web1, web2\n    batch 2: web3");
}
