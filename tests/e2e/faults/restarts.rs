use crate::support::{Lab, Project, Signal, local_hosts, repository};

#[test]
fn a_restart_survives_the_death_of_the_run() {
    let Some(lab) = Lab::with_systemd(1) else { return };
    lab.sh("h1", "apt-get install -qy lab-daemon && systemctl start lab-daemon");
    let main_pid = || lab.sh("h1", "systemctl show --value --property MainPID lab-daemon");
    let project = Project::new();
    project.state(
        "main.sls",
        "
        config:
          file.managed: [{name: /etc/daemon.conf}, {contents: new}]
        between:
          cmd.run: [{name: touch /started; sleep 7001}, {creates: /started}]
        lab-daemon:
          service.running: [{watch: [config]}]
    ",
    );
    let before = main_pid();
    let running = project.on(&lab, &["apply", "main"]).spawn();
    super::wait_until_started(&lab, "h1");
    running.signal(Signal::KILL);
    lab.assert_clean();
    assert_eq!(main_pid(), before);

    project
        .on(&lab, &["plan", "main"])
        .run()
        .assert_exit(2)
        .assert_says("still due from an earlier run's change to config");
    let apply = project.on(&lab, &["apply", "main"]).json();
    apply.run().assert_exit(0).assert_changed("h1", &["lab-daemon"]);
    assert_ne!(main_pid(), before);
    apply.run().assert_exit(0).assert_changed("h1", &[]);
    assert!(!lab.exists("h1", "/var/lib/saltmarsh/journal"));
}

#[test]
fn a_reaction_that_was_blocked_or_failed_is_still_due() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        config:
          file.managed: [{name: $ROOT/config}, {contents: new}]
        check: test.{{ pillar.check }}_without_changes
        reload:
          cmd.run: [{name: 'true'}, {onchanges: [config]}, {require: [check]}]
        restart:
          cmd.wait: [{name: '{{ pillar.restart }}'}, {watch: [config]}, {require: [check]}]
    ",
    );
    let apply = |pillar: &str| project.local(&["apply", "main", "--pillar", pillar]).json().run();
    apply(r#"{"check": "fail", "restart": "true"}"#).assert_changed("local", &["config"]);
    apply(r#"{"check": "succeed", "restart": "false"}"#)
        .assert_changed("local", &["reload", "restart"]);
    apply(r#"{"check": "succeed", "restart": "true"}"#)
        .assert_exit(0)
        .assert_changed("local", &["restart"]);
    apply(r#"{"check": "succeed", "restart": "true"}"#).assert_changed("local", &[]);
}

#[test]
fn a_watcher_on_another_host_catches_up_once() {
    let project = local_hosts(&["source", "web1", "web2"]);
    project.state(
        "main.sls",
        "
        {% if grains.id == 'source' %}
        config:
          file.managed: [{name: $ROOT/config}, {contents: new}]
        {% else %}
        restart:
          cmd.wait:
            - name: test {{ grains.id }} != {{ pillar.broken }}
            - watch: [{file: config, hosts: source}]
        {% endif %}
    ",
    );
    let apply = |broken: &str| {
        project
            .with_roots(&["apply", "main", "--pillar", &format!(r#"{{"broken": "{broken}"}}"#)])
            .json()
            .run()
    };
    apply("web2").assert_changed("web1", &["restart"]).assert_failed("web2", &["restart"]);
    let caught_up = apply("none");
    caught_up.assert_exit(0).assert_changed("web1", &[]).assert_comment(
        "web2",
        "restart",
        "config on source",
    );
    apply("none").assert_changed("web2", &[]);
}

#[test]
fn a_journal_of_version_1_opens() {
    let Some(lab) = Lab::up(1) else { return };
    let sample = std::fs::read_to_string(repository("tests/formats/journal-1.json")).unwrap();
    lab.sh("h1", "mkdir -m 700 /var/lib/saltmarsh");
    lab.write("h1", "/var/lib/saltmarsh/journal", &sample);
    let project = Project::new();
    project.state(
        "main.sls",
        "config: test.nop\nrestart:\n  cmd.wait: [{name: 'true'}, {watch: [config]}]\n",
    );
    project
        .on(&lab, &["apply", "main"])
        .json()
        .run()
        .assert_exit(0)
        .assert_changed("h1", &["restart"]);
    let left = lab.read("h1", "/var/lib/saltmarsh/journal");
    assert!(left.contains("cmd:reload-balancer") && !left.contains("cmd:restart"), "{left}");
}
