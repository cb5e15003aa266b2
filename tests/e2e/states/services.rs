use super::{Bench, HOST};
use crate::support::Lab;

/// A service that logs its starts and reloads, and watches its unit and one more file.
fn web(word: &str, setting: &str, options: &str) -> String {
    format!(
        "
        unit:
          file.managed:
            - name: /etc/systemd/system/web.service
            - contents: |
                [Service]
                ExecStartPre=/bin/sh -c 'echo start {word} >> /run/web.log'
                ExecStart=/bin/sleep infinity
                ExecReload=/bin/sh -c 'echo reload >> /run/web.log'
                [Install]
                WantedBy=multi-user.target
        setting: {{file.managed: [name: /etc/web.conf, contents: {setting}]}}
        web: {{service.running: [watch: [unit, setting], {options}]}}
        "
    )
}

#[test]
fn a_service_through_its_life() {
    let Some(bench) = Bench::new(Lab::with_systemd(1)) else { return };
    let status = || bench.sh("systemctl is-active web || true; systemctl is-enabled web || true");
    bench.converge(&web("one", "a", ""), &["unit", "setting", "web"]);
    assert_eq!(status(), "active\ndisabled");
    // Enabling it must not take the place of the restart, which must use the new unit.
    bench.converge(&web("two", "a", "enable: true"), &["unit", "web"]);
    bench.converge(&web("two", "b", "reload: true"), &["setting", "web"]);
    assert_eq!(bench.sh("cat /run/web.log"), "start one\nstart two\nreload");
    assert_eq!(status(), "active\nenabled");
    bench.converge("web: service.disabled", &["web"]);
    bench.converge("web: service.enabled", &["web"]);
    bench.converge("{web: {service.dead: [enable: false]}, nowhere: service.dead}", &["web"]);
    assert_eq!(status(), "inactive\ndisabled");

    let from_package =
        "{package: {pkg.installed: [name: lab-daemon]}, lab-daemon: service.running}";
    let forecast = bench.run(from_package, &["apply", "main", "--test"]);
    let service = forecast.assert_exit(0).state(HOST, "lab-daemon");
    assert!(
        service["result"].is_null() && service["caveat"].to_string().contains("package"),
        "{service}"
    );
    bench.apply(from_package).assert_changed(HOST, &["package", "lab-daemon"]);
    bench.converge("lab-daemon: service.masked", &["lab-daemon"]);
    bench.converge("lab-daemon: service.unmasked", &["lab-daemon"]);

    let crashing = "[Service]\nExecStart=/bin/sh -c 'exit 3'\n";
    bench.lab.write(HOST, "/etc/systemd/system/crashing.service", crashing);
    bench.refuse(
        "
        nowhere: service.running
        crashing: {service.running: [init_delay: 1]}
        mask: {service.masked: [name: etcd]}
        etcd: service.running
        ",
        &[("nowhere", "no service"), ("crashing", "exit-code"), ("etcd", "is masked")],
    );
    bench.lab.assert_clean();
}

#[test]
fn a_failure_shows_the_last_lines_of_its_own_attempt() {
    let Some(bench) = Bench::new(Lab::with_systemd(1)) else { return };
    // It lingers, as the journal cannot tell the unit of a process that has already exited.
    let unit = "[Service]\nType=oneshot\nExecStart=/bin/sh -c 'cat /run/words; sleep 1; exit 3'\n";
    bench.lab.write(HOST, "/etc/systemd/system/talker.service", unit);
    let comment = |words: &str| {
        bench.sh(&format!("{words} >/run/words"));
        let run = bench.run("talker: service.running", &["apply", "main"]);
        run.assert_exit(1).state(HOST, "talker")["comment"].to_string()
    };
    let long = comment("seq -f old-%g. 30");
    assert!(long.contains("old-30.") && !long.contains("old-1."), "{long}");
    assert!(long.contains("old-29.") && long.find("old-29.") < long.find("old-30."), "{long}");
    let short = comment("echo new-mistake");
    assert!(short.contains("new-mistake") && !short.contains("old-"), "{short}");
}

#[test]
fn systemds_socket_and_systemctl_tell_the_same() {
    let Some(bench) = Bench::new(Lab::with_systemd(1)) else { return };
    let sleeper =
        "[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n";
    bench.lab.write(HOST, "/etc/systemd/system/9-lives@.service", sleeper);
    bench.sh(r"systemctl enable --now '9-lives@a\x2db' && systemctl mask etcd");
    let states = r"
        '9-lives@a\x2db': {service.running: [enable: true]}
        9-lives@other: {service.dead: [enable: false]}
        sshd: service.running
        multi-user.target: service.running
        systemd-journald.socket: service.running
        etcd: service.masked
        nowhere: service.dead
    ";
    let spy = "#!/bin/sh\necho \"$*\" >>/run/asked; exec /usr/bin/systemctl \"$@\"\n";
    bench.lab.write(HOST, "/usr/local/sbin/systemctl", spy);
    bench.sh("chmod +x /usr/local/sbin/systemctl; : >/run/asked");
    bench.apply(states).assert_changed(HOST, &[]);
    assert_eq!(bench.sh("cat /run/asked"), "");

    bench.sh("mv /run/systemd/private /run/systemd/hidden");
    bench.lab.write(
        HOST,
        "/usr/local/sbin/systemctl",
        &spy.replace("exec", "SYSTEMCTL_FORCE_BUS=1 exec"),
    );
    bench.sh("chmod +x /usr/local/sbin/systemctl");
    bench.apply(states).assert_changed(HOST, &[]);
    assert_eq!(bench.sh("grep -c show /run/asked"), "1");
}

#[test]
fn enabling_a_changed_unit_reloads_systemd_once() {
    let Some(bench) = Bench::new(Lab::with_systemd(1)) else { return };
    bench.converge(&web("one", "a", ""), &["unit", "setting", "web"]);
    // systemd runs every generator at each reload.
    let counter = "/run/systemd/system-generators/count";
    bench.sh("mkdir /run/systemd/system-generators");
    bench.lab.write(HOST, counter, "#!/bin/sh\necho reload >>/run/reloads\n");
    bench.sh(&format!("chmod +x {counter}"));
    bench
        .sh("sed -i 's/^.Service.$/[Unit]\\nDescription=new\\n&/' /etc/systemd/system/web.service");
    bench.converge("web: service.enabled", &["web"]);
    assert_eq!(bench.sh("systemctl show --value --property Description web"), "new");
    assert_eq!(bench.sh("cat /run/reloads"), "reload");
}

/// `unit WORD` prints a service whose process has WORD in its environment.
const UNIT: &str = r"
    unit() { printf '[Service]\nEnvironment=V=%s\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n' $1; }
    cd /etc/systemd/system
";

#[test]
fn units_that_are_linked_triggered_or_enabled_until_boot() {
    let Some(bench) = Bench::new(Lab::with_systemd(1)) else { return };
    bench.sh(&format!(
        r"{UNIT}
        for name in brief passing both asked; do unit 1 >$name.service; done; unit 1 >/opt/linked.service
        printf '[Socket]\nListenStream=/run/asked\n' >asked.socket
        systemctl enable --runtime brief passing both; systemctl enable both /opt/linked.service
        systemctl start asked.socket asked linked"
    ));
    let states = "
        brief: service.enabled
        passing: service.disabled
        both: {service.dead: [enable: false]}
        linked: {service.running: [enable: false]}
        asked: service.dead
        ";
    let run = bench.converge(states, &["brief", "passing", "both", "linked", "asked"]);
    run.assert_comment(HOST, "asked", "asked.socket can start it again");
    let enablement = bench.sh("systemctl is-enabled brief passing both linked | xargs");
    assert_eq!(enablement, "enabled disabled disabled linked");
    bench.converge("linked: service.enabled", &["linked"]);
    let run = bench.apply("{asked.socket: service.dead, asked: service.dead}");
    run.assert_exit(0).assert_never_says("start it again");
}

#[test]
fn a_unit_file_is_loaded_whatever_its_time() {
    let Some(bench) = Bench::new(Lab::with_systemd(1)) else { return };
    let in_process = || {
        bench.sh("grep -z ^V= /proc/$(systemctl show --value -p MainPID w)/environ | tr -d '\\0'")
    };
    let put = |word: &str, path: &str| {
        bench.sh(&format!("{UNIT} unit {word} >{path}; touch -d 2020-01-01 {path}"));
    };
    let restart = "{nudge: test.succeed_with_changes, w: {service.running: [watch: [nudge]]}}";
    put("first", "/lib/systemd/system/w.service");
    bench.apply("w: {service.running: [enable: true]}").assert_exit(0);
    for (word, path) in [("replaced", "/lib/systemd/system/w.service"), ("shadowing", "w.service")]
    {
        put(word, path);
        bench.apply(restart).assert_exit(0);
        assert_eq!(in_process(), format!("V={word}"));
    }

    put("unwatched", "w.service");
    let loaded = || bench.sh("systemctl show --value -p Environment w");
    bench.run("w: service.running", &["plan", "main"]).assert_exit(0);
    assert_eq!(loaded(), "V=shadowing");
    let run = bench.apply("w: service.running");
    run.assert_changed(HOST, &[]).assert_comment(HOST, "w", "has read its unit files");
    assert_eq!([loaded(), in_process()], ["V=unwatched", "V=shadowing"]);
    bench.apply("w: service.running").assert_never_says("has read its unit files");
}
