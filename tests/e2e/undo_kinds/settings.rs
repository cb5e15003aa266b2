use std::path::Path;

use super::Bench;
use crate::support::Lab;

fn with_packages(packages: &[&str], survey: &'static str) -> Option<Bench> {
    let bench = Bench::new(Lab::up(1), survey)?;
    bench.lab.stock(packages);
    bench.sh(&format!("apt-get install -qq -y {}", packages.join(" ")));
    Some(bench)
}

#[test]
fn cron_jobs_go_back_among_those_that_came_since() {
    let Some(bench) = with_packages(&["cron"], "crontab -l; crontab -l -u daemon") else { return };
    bench.apply(
        "
        PATH: {cron.env_present: [value: /bin]}
        first SECRET: {cron.present: [hour: 1, identifier: first, comment: 'two\n\n  lines']}
        second SECRET: {cron.present: [hour: 2]}
        third: {cron.present: [hour: 3, identifier: false]}
        ",
    );
    let sls = "
        PATH: cron.env_absent
        first: {cron.absent: [identifier: first]}
        second: {cron.present: [name: second SECRET, hour: 5]}
        new: {cron.present: [user: daemon, hour: 4]}
        ";
    bench.round_trip(sls);
    let (before, run) = (bench.sh("crontab -l"), bench.apply(sls));
    let edit = |script: &str| format!("crontab -l | sed '{script}' | crontab -");
    bench.assert_conflict(&run, &edit(r"s/^\* 5/* 6/"), "a job in crontab root");
    bench.sh(&edit(r"s/^\* 6/* 5/; $a @daily own"));
    bench.undo(&[&run]).assert_exit(0);
    assert_eq!(bench.sh("crontab -l"), before + "\n@daily own");
}

#[test]
fn firewall_rules_go_back_to_their_places() {
    if Path::new("/proc/modules").exists() {
        return crate::support::say_skipped("could make this machine's kernel load modules");
    }
    let survey =
        "iptables -S; grep -v '^#' /etc/iptables/rules.v4 | cut -d[ -f1; ls -d /etc/iptables";
    let Some(bench) = with_packages(&["iptables"], survey) else { return };
    bench.sh("
        update-alternatives --set iptables /usr/sbin/iptables-legacy
        for port in 1 23 2 23; do iptables -A INPUT -p tcp --dport $port -j ACCEPT; done
    ");
    let sls = "
        WEB: iptables.chain_present
        web: {iptables.append: [chain: WEB, protocol: tcp, dport: 80, jump: ACCEPT, save: true]}
        enter: {iptables.insert: [chain: INPUT, source: '! 192.0.2.0/24', jump: WEB]}
        telnet: {iptables.delete: [chain: INPUT, protocol: tcp, dport: 23, jump: ACCEPT]}
        closed: {iptables.set_policy: [chain: FORWARD, policy: DROP, save: true]}
        ";
    bench.round_trip(sls).1.assert_never_says("cannot be taken back");

    let (before, run) = (bench.sh("iptables -S"), bench.apply(sls));
    let rule = "INPUT ! -s 192.0.2.0/24 -j WEB";
    bench.assert_conflict(&run, &format!("iptables -A {rule}"), "-j WEB");
    // Our own connections have moved the counters.
    bench.sh(&format!(
        "iptables -D INPUT 4; iptables-save -c > /etc/iptables/rules.v4; iptables -C {rule}"
    ));
    bench.sh("iptables -I INPUT -i lo -j ACCEPT");
    bench.undo(&[&run, "--confirm"]).assert_exit(0);
    assert_eq!(
        bench.sh("iptables -S"),
        before.replacen("-A INPUT", "-A INPUT -i lo -j ACCEPT\n-A INPUT", 1)
    );
}

#[test]
fn kernel_parameters_modules_swap_and_mounts() {
    let survey = "cat /proc/sys/net/ipv4/ip_local_port_range /run/loaded /proc/swaps /etc/fstab; \
        findmnt -rno TARGET,SOURCE,OPTIONS | grep ^/srv | sort; ls /srv";
    let Some(bench) = Bench::new(Lab::up(1), survey) else { return };
    // A lab host shares its kernel, so its modules and its swap areas are only lists.
    bench.sh(r#"
        cd /usr/local/sbin; touch /run/loaded
        printf '#!/bin/sh\ncat /run/loaded\n' > lsmod
        echo '#!/bin/sh
        case $1 in
          --show-depends) echo "insmod /lib/modules/$3.ko.xz" ;;
          --remove) : > /run/loaded ;;
          *) echo "$2 1 0" | tr - _ >> /run/loaded ;;
        esac' > modprobe
        printf '#!/bin/sh\necho "$2 file" > /run/swaps\n' > swapon; printf '#!/bin/sh\n: > /run/swaps\n' > swapoff
        chmod +x lsmod modprobe swapon swapoff
        touch /run/swaps /srv/swap; mount --bind /run/swaps /proc/swaps
        cd /srv; mkdir data bound resized spent; touch data/file
        mount --bind data bound; mount -t tmpfs -o size=1m tmpfs resized; mount -t tmpfs -o size=3m,nodev tmpfs spent
    "#);
    let sls = "
        net.ipv4.ip_local_port_range: {sysctl.present: [value: 30000 40000]}
        lab-net: {kmod.present: [persist: true]}
        /srv/a b: {mount.mounted: [device: tmpfs, fstype: tmpfs, opts: size=1m, mkmnt: true]}
        /srv/a b/file: {file.managed: [contents: x]}
        /srv/resized: {mount.mounted: [device: tmpfs, fstype: tmpfs, opts: 'size=2m,noexec']}
        /srv/swap: mount.swap
        /srv/view: {mount.mounted: [device: /srv/data, fstype: none, opts: bind, mkmnt: true]}
        /srv/bound: mount.unmounted
        /srv/spent: mount.unmounted
        ";
    bench.round_trip(sls).1.assert_never_says("cannot be taken back");

    let run = bench.apply(sls);
    let ports = |range| format!("echo {range} > /proc/sys/net/ipv4/ip_local_port_range");
    bench.assert_conflict(&run, &ports("30000 50000"), "sysctl net.ipv4.ip_local_port_range");
    bench.sh(&ports("30000 40000"));
    bench.assert_conflict(&run, "mount -o remount,size=5m /srv/resized", "mount /srv/resized");
    bench.sh("mount -o remount,size=2m /srv/resized; echo own > '/srv/a b/own'");
    bench.undo(&[&run]).assert_says("/srv/a b stays mounted");
    assert_eq!(bench.sh("cat /srv/a\\ b/*"), "own");
}

#[test]
fn attributes_access_lists_alternatives_and_aliases() {
    let survey = "cd /srv/own; grep . locked new; lsattr locked new; getfacl -n tree tree/*; \
        update-alternatives --query lab; cat /etc/aliases /etc/aliases.db; readlink /etc/localtime";
    let Some(bench) = with_packages(&["acl", "e2fsprogs", "tzdata"], survey) else { return };
    // The lab's own disk is an overlay, which hides attributes.
    bench.sh(r"
        mkdir /srv/own; mount -t tmpfs none /srv/own; cd /srv/own
        echo SECRET > locked; chattr +i locked
        mkdir -m 2750 tree; touch tree/plain tree/listed; setfacl -m u:daemon:rw tree/listed
        update-alternatives --install /srv/lab lab /bin/true 1 --slave /srv/slave slave /bin/cat
        echo 'root: ann' | tee /etc/aliases > /etc/aliases.db
        printf '#!/bin/sh\ncp /etc/aliases /etc/aliases.db\n' > /usr/bin/newaliases; chmod +x /usr/bin/newaliases
    ");
    let sls = "
        /srv/own/locked: {file.managed: [contents: two, attrs: i]}
        /srv/own/new: {file.managed: [contents: new, attrs: i]}
        listed: {acl.present: [name: /srv/own/tree, acl_type: group, acl_name: adm, perms: rwX, recurse: true]}
        inherited: {acl.present: [name: /srv/own/tree, acl_type: 'default:user', acl_name: bin, perms: r]}
        offered: {alternatives.install: [name: lab, link: /srv/lab, path: /bin/false, priority: 0]}
        chosen: {alternatives.set: [name: lab, path: /bin/false]}
        withdrawn: {alternatives.remove: [name: lab, path: /bin/true]}
        root: {alias.present: [target: bob]}
        Europe/Berlin: timezone.system
        ";
    bench.round_trip(sls).1.assert_never_says("cannot be taken back");

    let run = bench.apply(sls);
    bench.assert_conflict(
        &run,
        "setfacl -m u:bin:r /srv/own/tree/plain",
        "ACL of /srv/own/tree/plain",
    );
    // A file that has gone since is no obstacle.
    bench.sh("rm /srv/own/tree/plain");
    bench.assert_conflict(&run, "chattr -i +a /srv/own/locked", "attributes of /srv/own/locked");
    bench.sh("chattr -a +i /srv/own/locked");
    bench.undo(&[&run]).assert_exit(0);
    assert_eq!(bench.sh("cat /srv/own/locked"), "SECRET");
}
