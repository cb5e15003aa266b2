use crate::support::{Lab, Project};

/// Lab hosts share a kernel. This does what the controller would see of a reboot: every session
/// dies, sshd is away for a while, and the boot id is new.
const REBOOT: &str = "#!/bin/sh
setsid -f sh -c '
  kill $(cat /run/sshd.pid); sleep 0.3
  kill -9 $(pgrep -f \"^sshd: roo[t]|saltmarsh[-]runner\")
  echo rebooted >>/log; date +%N >/boot-id; mount --bind /boot-id /proc/sys/kernel/random/boot_id
  sleep 1; test -e /stay-down || /usr/sbin/sshd
' </dev/null >/dev/null 2>&1
";

#[test]
fn a_host_reboots_comes_back_and_goes_on() {
    let Some(lab) = Lab::up(2) else { return };
    lab.write("h1", "/reboot", REBOOT);
    let project = Project::new();
    project.state("main.sls", "
        {% if grains.id == 'h1' %}
        kernel:
          file.managed: [{name: /kernel}, {contents: {{ pillar.kernel }} }]
        before:
          cmd.run: [{name: echo before >>/log}, {onchanges: [kernel]}]
        reboot:
          system.reboot: [{command: sh /reboot}, {onchanges: [kernel]}, {timeout: {{ pillar.patience }} }]
        after:
          cmd.run:
            - name: echo after >>/log
            - onchanges: [kernel]
            - require: [reboot, {test: early, hosts: h2}]
        {% else %}
        early: test.nop
        dependent:
          test.nop: [{require: [{cmd: after, hosts: h1}]}]
        {% endif %}
    ");
    let pillar = r#"{"kernel": 1, "patience": 60}"#;
    project
        .on(&lab, &["plan", "main", "-o", "plan", "--pillar", pillar])
        .run()
        .assert_exit(2)
        .assert_says("system.reboot  destructive");
    let run = lab.on_controller(project.saltmarsh(&["apply", "--plan", "plan"])).json().run();
    run.assert_exit(0).assert_changed("h1", &["kernel", "before", "reboot", "after"]);
    assert_eq!(lab.read("h1", "/log"), "before\nrebooted\nafter\n");
    project
        .on(&lab, &["apply", "main", "--pillar", pillar])
        .json()
        .run()
        .assert_exit(0)
        .assert_changed("h1", &[]);
    lab.assert_clean();

    lab.sh("h1", "touch /stay-down");
    let run = project
        .on(&lab, &["apply", "main", "--pillar", r#"{"kernel": 2, "patience": 5}"#])
        .json()
        .run();
    run.assert_exit(1)
        .assert_comment("h1", "reboot", "did not come back")
        .assert_failed("h2", &["dependent"]);
}

#[test]
fn a_run_does_not_reboot_its_own_controller() {
    let project = Project::new();
    project.state("main.sls", "reboot:\n  system.reboot: [{command: touch $ROOT/rebooted}]\n");
    project
        .local(&["apply", "main"])
        .run()
        .assert_exit(1)
        .assert_says("cannot reboot its own controller");
    assert!(!project.path("root/rebooted").exists());
}
