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
