use super::{Bench, HOST};
use crate::support::Lab;

#[test]
fn functions_are_called_in_both_syntaxes_but_never_in_a_dry_run() {
    let Some(bench) = Bench::new(Lab::with_systemd(1)) else { return };
    let calls = "
        new:
          module.run:
            - pkg.install: [lab-daemon]
            - service.systemctl_reload:
            - service.restart: [name: lab-daemon]
            - cmd.run: [echo said > /srv/said; echo done, python_shell: true]
        old: {module.run: [name: file.mkdir, dir_path: /srv/a/b]}
        pkg.refresh_db: module.run
        fired: {module.wait: [name: service.enable, m_name: lab-daemon, watch: [module: new]]}
        idle: {module.wait: [name: file.touch, m_name: /srv/touched]}
        ";
    let ids = ["new", "old", "pkg.refresh_db", "fired"];
    bench.run(calls, &["apply", "main", "--test"]).assert_exit(0).assert_changed(HOST, &ids);
    assert_eq!(bench.sh("ls /srv"), "repo");
    let applied = bench.apply(calls);
    applied.assert_exit(0).assert_changed(HOST, &ids);
    assert_eq!(applied.state(HOST, "new")["changes"]["cmd.run"], "done");
    assert_eq!(
        bench.sh("ls /srv; systemctl is-active lab-daemon; systemctl is-enabled lab-daemon"),
        "a\nrepo\nsaid\nactive\nenabled"
    );
    let check = format!(
        "file.check_hash: {{module.run: [path: /srv/said, file_hash: {}]}}",
        "a".repeat(64)
    );
    bench.refuse(&check, &[("file.check_hash", "returned False")]);
    bench.lab.assert_clean();
}
