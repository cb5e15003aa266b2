//! The host's own settings. Whatever reaches the kernel stays in the host's namespaces.

use std::path::Path;

use super::{Bench, HOST};
use crate::support::Lab;

#[test]
fn names_zones_locales_and_alternatives() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&["locales", "tzdata"]);
    bench.sh("DEBIAN_FRONTEND=noninteractive apt-get install -qq -y locales tzdata
        echo '192.0.2.1  db old # mine' >> /etc/hosts");
    let settings = "
        db: {host.present: [ip: [192.0.2.2, '2001:db8::2'], clean: true]}
        cache: {host.present: [ip: 192.0.2.2, comment: shared]}
        Europe/Berlin: {timezone.system: [utc: false]}
        de_DE: locale.present
        language: {locale.system: [name: de_DE]}
        low: {alternatives.install: [name: answer, link: /usr/bin/answer, path: /bin/true, priority: 1]}
        high: {alternatives.install: [name: answer, link: /usr/bin/answer, path: /bin/false, priority: 2]}
        already: {alternatives.set: [name: answer, path: /bin/false]}
        ";
    bench.converge(settings, &["db", "cache", "Europe/Berlin", "de_DE", "language", "low", "high"]);
    assert_eq!(
        bench.sh("tail -3 /etc/hosts | tr -s '\t' ' '"),
        "192.0.2.1 old # mine\n192.0.2.2 db cache # shared\n2001:db8::2 db"
    );
    assert_eq!(bench.sh("date -d @0 +%Z; tail -1 /etc/adjtime"), "CET\nLOCAL");
    assert_eq!(bench.sh(". /etc/default/locale; LANG=$LANG locale day | cut -c1-7"), "Sonntag");
    assert_eq!(bench.sh("grep -v '^#' /etc/locale.gen | grep ."), "de_DE ISO-8859-1");

    let changes = "
        old: {host.absent: [ip: 192.0.2.1]}
        chosen: {alternatives.set: [name: answer, path: /bin/true]}
        high: {alternatives.remove: [name: answer, path: /bin/false]}
        ";
    bench.converge(changes, &["old", "chosen", "high"]);
    assert_eq!(
        bench.sh("answer && ! grep 192.0.2.1 /etc/hosts && update-alternatives --list answer"),
        "/bin/true"
    );
    bench.refuse(
        "
        Mars/Olympus: timezone.system
        xx_XX.UTF-8: locale.present
        answer: {alternatives.set: [path: /bin/ls]}
        ",
        &[
            ("Mars/Olympus", "no zone"),
            ("xx_XX.UTF-8", "no locale"),
            ("answer", "not an alternative"),
        ],
    );
    bench.lab.assert_clean();
}

#[test]
fn kernel_parameters_mounts_and_modules() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh(r#"
        cd /usr/local/sbin && touch /run/loaded && mkdir /srv/data
        printf '#!/bin/sh\ncat /run/loaded\n' > lsmod
        echo '#!/bin/sh
        case $1-$3 in
          --show-depends-inside) echo builtin inside ;;
          --show-depends-lab*) echo "insmod /lib/modules/$3.ko.xz" ;;
          --show-depends-*) exit 1 ;;
          --remove-*) : > /run/loaded ;;
          *) echo "$2 1 0" | tr - _ >> /run/loaded ;;
        esac' > modprobe
        chmod +x lsmod modprobe
    "#);
    let state = |size| {
        format!(
            "
            net.ipv4.ip_local_port_range: {{sysctl.present: [value: 30000 {size}0000]}}
            /srv/a b: {{mount.mounted: [device: tmpfs, fstype: tmpfs, opts: 'size={size}m,noexec', mkmnt: true]}}
            /srv/bound: {{mount.mounted: [device: /srv/data, fstype: none, opts: bind, mkmnt: true]}}
            modules: {{kmod.present: [mods: [lab-net, inside], persist: true]}}
            "
        )
    };
    let changing = ["net.ipv4.ip_local_port_range", "/srv/a b"];
    bench.converge(&state(4), &[&changing[..], &["/srv/bound", "modules"]].concat());
    bench.converge(&state(5), &changing);
    assert_eq!(bench.sh("cat /proc/sys/net/ipv4/ip_local_port_range"), "30000\t50000");
    assert_eq!(
        bench.sh("grep port_range /etc/sysctl.conf"),
        "net.ipv4.ip_local_port_range = 30000 50000"
    );
    assert_eq!(
        bench.sh("findmnt -no SIZE '/srv/a b'; findmnt --fstab -no OPTIONS '/srv/a b'").trim(),
        "5M\nsize=5m,noexec"
    );
    let removal = "
        /srv/a b: {mount.unmounted: [persist: true]}
        lab_net: {kmod.absent: [persist: true]}
        ";
    bench.converge(removal, &["/srv/a b", "lab_net"]);
    assert_eq!(
        bench
            .sh("cat /proc/mounts /etc/fstab | grep -c 040b || true; cat /run/loaded /etc/modules"),
        "0\n#lab-net\ninside"
    );
    bench.refuse(
        "
        net.ipv4.nonsense: {sysctl.present: [value: 1]}
        net.ipv4.ip_default_ttl: {sysctl.present: [value: many]}
        unknown: kmod.present
        ",
        &[
            ("net.ipv4.nonsense", "no parameter"),
            ("net.ipv4.ip_default_ttl", "Invalid"),
            ("unknown", "no module"),
        ],
    );
    assert!(!bench.sh("cat /etc/sysctl.conf").contains("many"));
}

#[test]
fn firewall_rules() {
    if Path::new("/proc/modules").exists() {
        return crate::support::say_skipped("could make this machine's kernel load modules");
    }
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&["iptables"]);
    bench.sh("apt-get install -qq -y iptables; update-alternatives --set iptables /usr/sbin/iptables-legacy");
    let rules = "
        WEB: iptables.chain_present
        web: {iptables.append: [chain: WEB, protocol: tcp, dport: 80, jump: ACCEPT]}
        enter: {iptables.append: [chain: INPUT, source: '! 192.0.2.0/24', jump: WEB]}
        first: {iptables.insert: [chain: INPUT, position: 1, if: lo, jump: ACCEPT]}
        closed: {iptables.set_policy: [chain: FORWARD, policy: DROP, save: true]}
        ";
    bench.converge(rules, &["WEB", "web", "enter", "first", "closed"]);
    assert_eq!(
        bench.sh("grep -e ^-A -e DROP /etc/iptables/rules.v4 | cut -d[ -f1"),
        ":FORWARD DROP \n-A INPUT -i lo -j ACCEPT\n-A INPUT ! -s 192.0.2.0/24 -j WEB\n\
         -A WEB -p tcp -m tcp --dport 80 -j ACCEPT"
    );
    bench.converge(
        "web: {iptables.delete: [chain: WEB, protocol: tcp, dport: 80, jump: ACCEPT]}",
        &["web"],
    );
    assert_eq!(bench.sh("iptables -S WEB"), "-N WEB");
    bench.sh("iptables -A WEB -j RETURN; iptables -A WEB -j RETURN");
    let gone = "
        twice: {iptables.delete: [chain: WEB, jump: RETURN]}
        target: {iptables.delete: [chain: INPUT, jump: GONE]}
        goto: {iptables.delete: [chain: INPUT, goto: GONE]}
        chain: {iptables.delete: [chain: GONE, jump: ACCEPT]}
        ";
    bench.converge(gone, &["twice"]);
    assert_eq!(bench.sh("iptables -S WEB"), "-N WEB");
    bench.refuse("typo: {iptables.delete: [chain: WEB, dpotr: 80]}", &[("typo", "dpotr")]);
    let typo = bench.apply("typo: {iptables.append: [chain: WEB, dpotr: 80]}");
    typo.assert_comment(HOST, "typo", "dpotr");
}

#[test]
fn parameters_that_the_kernel_rewrites_or_hides() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh("echo 'net/ipv4/ip_default_ttl=9' > /etc/sysctl.conf");
    let states = "
        ports: {sysctl.present: [name: net.ipv4.ip_local_reserved_ports, value: '11211,10051,10050']}
        flush: {sysctl.present: [name: net.ipv4.route.flush, value: 1]}
        hex: {sysctl.present: [name: net.ipv4.ip_default_ttl, value: '0x50']}
        first: {sysctl.present: [name: net.ipv4.tcp_rmem, value: 8192]}
        ";
    bench.converge(states, &["ports", "flush", "hex", "first"]);
    assert_eq!(
        bench.sh("cd /proc/sys/net/ipv4; cat ip_local_reserved_ports ip_default_ttl"),
        "10050-10051,11211\n80"
    );
    assert_eq!(
        bench.sh("grep -e ttl -e flush /etc/sysctl.conf"),
        "net.ipv4.ip_default_ttl = 0x50\nnet.ipv4.route.flush = 1"
    );
}

#[test]
fn a_job_that_gains_or_loses_its_identifier_runs_once() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&["cron"]);
    bench.sh("apt-get install -qq -y cron");
    let job = |id: &str, more: &str| format!("{id}: {{cron.present: [name: report, {more}]}}\n");
    for more in ["minute: 0", "minute: 0, identifier: report job", "minute: 0"] {
        bench.converge(&job("a", more), &["a"]);
        assert_eq!(bench.sh("crontab -l | grep -v '^#'"), "0 * * * * report");
    }
    bench.converge(&(job("a", "minute: 0") + &job("b", "minute: 5, identifier: b")), &["b"]);
    assert_eq!(bench.sh("crontab -l | grep -v '^#'"), "0 * * * * report\n5 * * * * report");
}
