use super::{Bench, HOST};
use crate::support::{Lab, repository};

const SURVEY: &str = "grep -h ann /etc/passwd /etc/shadow /etc/group; dpkg-query -W lab-hello; \
    cat /proc/sys/net/ipv4/ip_default_ttl; findmnt /mnt; update-alternatives --query lab";

/// The sample is the history of these states.
const STATES: &str = "
    ann: {user.present: [shell: /bin/bash, groups: [adm], password: new, date: 200]}
    lab-hello: {pkg.installed: [version: '1.1']}
    net.ipv4.ip_default_ttl: {sysctl.present: [value: 80, config: /srv/sysctl.conf]}
    /mnt: mount.unmounted
    lab: {alternatives.remove: [path: /bin/true]}
    ";

#[test]
fn a_history_of_version_1_still_goes_back() {
    let Some(bench) = Bench::new(Lab::up(1), SURVEY) else { return };
    bench.sh("
        useradd -u 2001 -p old ann; chage -d 100 ann; apt-get install -qq -y lab-hello=1.0
        echo 70 > /proc/sys/net/ipv4/ip_default_ttl; mount -t tmpfs -o size=1m tmpfs /mnt
        update-alternatives --install /srv/lab lab /bin/true 1
    ");
    let before = bench.standing();
    bench.apply(STATES);
    let run = "20270101-000000-000000000";
    let sample =
        std::fs::read_to_string(repository("tests/formats/history-1-kinds.jsonl")).unwrap();
    bench.sh("rm -r /var/lib/saltmarsh/history/*");
    bench.lab.write(HOST, &format!("/var/lib/saltmarsh/history/{run}/log"), &sample);
    bench.undo(&[run]).assert_exit(0);
    assert_eq!(bench.standing(), before);
}
