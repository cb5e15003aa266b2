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
