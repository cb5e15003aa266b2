//! `enable` and `disable` put systemd's reload off, and nothing can tell.

use super::{Bench, HOST};
use crate::support::{Lab, wait_until};

/// systemd runs every generator at each reload.
const UNITS: &str = r"
    for name in a b c d; do
      printf '[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/$name.service
    done
    echo 'Also=c.service' >>/etc/systemd/system/b.service
    echo 'Alias=other.service' >>/etc/systemd/system/d.service
    mkdir /run/systemd/system-generators; cd /run/systemd/system-generators
    printf '#!/bin/sh\necho >>/run/reloads\n' >count; chmod +x count
    systemctl daemon-reload; systemctl start a b c d; : >/run/reloads
";
const WANTED: &str = "systemctl show --value -p Wants multi-user.target | xargs -n1 | grep -x '..service' | sort | xargs";

#[test]
fn the_reload_waits_until_something_could_notice() {
    let Some(bench) = Bench::new(Lab::with_systemd(1)) else { return };
    bench.sh(UNITS);
    let reloads = || bench.sh("wc -l </run/reloads; : >/run/reloads");
    let run = bench.apply("{a: service.enabled, b: service.enabled, c: service.enabled}");
    run.assert_exit(0).assert_changed(HOST, &["a", "b"]);
    assert_eq!([reloads(), bench.sh(WANTED)], ["1", "a.service b.service c.service"]);

    let run = bench.apply(&format!(
        r#"
        a: service.disabled
        b: service.disabled
        look: {{cmd.run: [name: "echo is $({WANTED})"]}}
        d: service.enabled
        other: service.running
        "#
    ));
    run.assert_exit(0).assert_changed(HOST, &["a", "b", "look", "d"]);
    assert_eq!(run.state(HOST, "look")["changes"]["stdout"], "is");
    assert_eq!(reloads(), "2");

    // A runner that is killed before the reload.
    let sls = "{d: service.disabled, /never: {wait.file: [timeout: 1m]}}";
    let running = bench.project.state("main.sls", sls).on(&bench.lab, &["apply", "main"]).spawn();
    wait_until("d is disabled", || {
        !bench.lab.exists(HOST, "/etc/systemd/system/multi-user.target.wants/d.service")
    });
    bench.sh(
        "kill -9 $(find /proc/[0-9]*/fd -lname /var/lib/saltmarsh/lock 2>/dev/null | cut -d/ -f3)",
    );
    running.wait().assert_exit(1);
    bench.run("d: service.enabled", &["plan", "main"]).assert_changed(HOST, &["d"]);
    assert_eq!([reloads(), bench.sh(WANTED)], ["0", "d.service"]);
    bench.apply("nothing: test.nop").assert_exit(0);
    assert_eq!([reloads(), bench.sh(WANTED)], ["1", ""]);
    bench.lab.assert_clean();
}
