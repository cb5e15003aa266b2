use super::{Bench, HOST};
use crate::support::{Lab, wait_until};

fn hello(bench: &Bench) -> String {
    bench.sh("dpkg-query -W -f '${Version} ${db:Status-Want}' lab-hello || true")
}

#[test]
fn versions_holds_and_removal() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.converge("lab-hello: {pkg.installed: [version: '<1.1', hold: true]}", &["lab-hello"]);
    assert_eq!(hello(&bench), "1.0 hold");
    bench.refuse(
        "
        held: {pkg.latest: [name: lab-hello]}
        unknown: {pkg.installed: [name: lab-hell.]}
        too-new: {pkg.installed: [name: lab-daemon, version: '9*']}
        ",
        &[("held", "is held"), ("unknown", "no repository has"), ("too-new", "there is 1.0")],
    );
    bench.converge("lab-hello: {pkg.latest: [update_holds: true]}", &["lab-hello"]);
    assert_eq!(hello(&bench), "1.1 hold");
    let downgrade = "
        both: {pkg.installed: [pkgs: [lab-daemon, lab-hello: '1.0*'], hold: false]}
        virtual: {pkg.installed: [name: awk]}
        ";
    bench.converge(downgrade, &["both"]);
    assert_eq!(hello(&bench), "1.0 install");
    let removal = "
        lab-hello: pkg.removed
        lab-daemon: pkg.removed
        ";
    let removed = bench.converge(removal, &["lab-hello"]).state(HOST, "lab-hello");
    assert_eq!(removed["changes"]["lab-daemon"]["old"], "1.0");
    bench.lab.assert_clean();
}

#[test]
fn a_package_file_keeps_edited_configuration_until_it_is_purged() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh(r"
        mkdir -p /srv/own/DEBIAN /srv/own/etc && cd /srv/own
        printf 'Package: own\nVersion: 2\nArchitecture: all\n' > DEBIAN/control
        echo /etc/own.conf > DEBIAN/conffiles
        echo shipped > etc/own.conf
        dpkg-deb --build /srv/own /srv/own.deb
        echo edited > /etc/own.conf
    ");
    bench.converge("own: {pkg.installed: [sources: [own: /srv/own.deb]]}", &["own"]);
    let serve_once = "
import http.server, os, socketserver
os.chdir('/srv')
server = socketserver.TCPServer(('', 8000), http.server.SimpleHTTPRequestHandler)
print('serving', flush=True)
server.handle_request()";
    let server = bench.lab.exec(HOST, &["python3", "-c", serve_once]).spawn();
    server.wait_for_output("serving");
    let url = format!("http://{}:8000/own.deb", bench.lab.address(HOST));
    let again = format!("own: {{pkg.installed: [sources: [own: '{url}'], reinstall: true]}}");
    bench.apply(&again).assert_exit(0).assert_changed(HOST, &["own"]);
    server.wait().assert_exit(0);
    bench.converge("own: pkg.removed", &["own"]);
    assert_eq!(bench.sh("cat /etc/own.conf"), "edited");
    bench.converge("own: pkg.purged", &["own"]);
    assert!(!bench.lab.exists(HOST, "/etc/own.conf"));
    bench.lab.assert_clean();
}

#[test]
fn the_lock_is_waited_for_and_the_lists_are_refreshed_once() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    let hook = r#"APT::Update::Pre-Invoke {"echo refresh >> /run/refreshes";};"#;
    bench.lab.write(HOST, "/etc/apt/apt.conf.d/count", hook);
    let hold = "
import fcntl, os, time
lock = open('/var/lib/dpkg/lock-frontend', 'w')
fcntl.lockf(lock, fcntl.LOCK_EX)
open('/run/locked', 'w').close()
while os.path.exists('/run/locked'): time.sleep(0.1)";
    let holder = bench.lab.exec(HOST, &["python3", "-c", hold]).spawn();
    wait_until("the lock is taken", || bench.lab.exists(HOST, "/run/locked"));
    let impatient = "lab-hello: {pkg.installed: [timeout: 8, refresh: false]}";
    bench.refuse(impatient, &[("lab-hello", "(python3)")]);

    bench.project.state("main.sls", "{lab-hello: pkg.installed, lab-daemon: pkg.installed}");
    let run = bench.project.on(&bench.lab, &["apply", "main"]).json().spawn();
    run.wait_for_output("held by process");
    bench.sh("rm /run/locked");
    holder.wait().assert_exit(0);
    run.wait().assert_exit(0).assert_changed(HOST, &["lab-hello", "lab-daemon"]);
    assert_eq!(bench.sh("cat /run/refreshes"), "refresh");
}
