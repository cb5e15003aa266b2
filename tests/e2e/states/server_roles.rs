//! Apache's switches, mail aliases, debconf, holds, swap, and the states that leave only what they name.

use super::{Bench, HOST};
use crate::support::Lab;

const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDBkZXBsb3kta2V5LWZvci10aGUtZXhhbXBsZXM";

#[test]
fn one_plan_installs_apache_and_switches_its_parts() {
    let Some(bench) = Bench::new(Lab::with_systemd(1)) else { return };
    bench.lab.stock(&["apache2"]);
    bench.keep_plan(
        "
        apache2: pkg.installed
        rewrite: apache_module.enabled
        000-default: apache_site.disabled
        serve-cgi-bin.conf: apache_conf.disabled
        ",
    );
    let applied = bench.keep_plan(
        "
        proxy_http: apache_module.enabled
        proxy: apache_module.enabled
        /etc/apache2/sites-available/shop.conf: {file.managed: [contents: '# shop']}
        shop: apache_site.enabled
        /etc/apache2/conf-available/tuning.conf: {file.managed: [contents: '# tuning']}
        tuning: apache_conf.enabled
        rewrite: apache_module.disabled
        ",
    );
    assert_eq!(applied.state(HOST, "proxy_http")["changes"]["dependencies"][0], "proxy");
    let enabled = bench.sh("cd /etc/apache2 && apache2ctl -t 2>&1 && ls *-enabled");
    for (name, is_on) in [
        ("proxy.load", true),
        ("shop.conf", true),
        ("tuning.conf", true),
        ("rewrite.load", false),
        ("000-default.conf", false),
        ("serve-cgi-bin.conf", false),
    ] {
        assert_eq!(enabled.lines().any(|line| line == name), is_on, "{name}: {enabled}");
    }
    bench.refuse(
        "{nothing: apache_module.enabled, proxy: apache_module.disabled, '*': apache_site.disabled}",
        &[("nothing", "has no module nothing"), ("proxy", "proxy_http"), ("*", "without wildcards")],
    );
}

#[test]
fn aliases_names_and_keys_change_without_their_neighbours() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    let aliases = "# mail\nRoot:\ta,\n# why\n  b\nrooted:  c\nweb: d ,e\nold: f,\n\tg\n";
    bench.lab.write(HOST, "/etc/aliases", aliases);
    bench.lab.write(HOST, "/usr/bin/newaliases", "#!/bin/sh\ncp /etc/aliases /etc/aliases.db\n");
    bench.sh(&format!(
        "chmod +x /usr/bin/newaliases; printf '192.0.2.9 a # kept\\n192.0.2.90  b\\n192.0.2.9 c\\n' >>/etc/hosts
        useradd -m keys; install -d -o keys ~keys/.ssh
        printf '# team\\n{KEY}h former\\n{KEY}i stays\\n' >~keys/.ssh/authorized_keys; chown keys ~keys/.ssh/*"
    ));
    bench
        .keep_plan(&format!(
            "
            root: {{alias.present: [target: [x@example.org, y@example.org]]}}
            web: {{alias.present: [target: 'd, e']}}
            old: alias.absent
            new: {{alias.present: [target: root]}}
            192.0.2.9: {{host.only: [hostnames: [me.example.org, me]]}}
            keys: {{ssh_auth.manage: [user: keys, ssh_keys: [{KEY}i stays, {KEY}j new]]}}
            "
        ))
        .assert_changed(HOST, &["root", "old", "new", "192.0.2.9", "keys"]);
    assert_eq!(
        bench.lab.read(HOST, "/etc/aliases.db"),
        "# mail\nroot: x@example.org, y@example.org\n# why\nrooted:  c\nweb: d ,e\nnew: root\n"
    );
    let hosts = bench.lab.read(HOST, "/etc/hosts");
    assert!(
        hosts.ends_with("192.0.2.9\t\tme.example.org me\t\t# kept\n192.0.2.90  b\n"),
        "{hosts}"
    );
    let keys = || bench.lab.read(HOST, "/home/keys/.ssh/authorized_keys");
    assert_eq!(keys(), format!("# team\n{KEY}i stays\n{KEY}j new\n"));

    bench.refuse(
        "
        unset: {ssh_auth.manage: [user: keys, ssh_keys: null]}
        garbled: {ssh_auth.manage: [user: keys, ssh_keys: ['not a key']]}
        127.0.0.1: {host.only: [hostnames: null]}
        ",
        &[("unset", "`[]` removes every key"), ("garbled", "key"), ("127.0.0.1", "is required")],
    );
    bench.keep_plan("keys: {ssh_auth.manage: [user: keys, ssh_keys: []]}");
    assert_eq!(keys(), "# team\n");
}

#[test]
fn answers_and_holds_reach_debconf_and_apt() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    let answers = |password: &str| {
        format!(
            "
            shop:
              debconf.set:
                - data:
                    shop/kind: {{type: select, value: 'Internet Site # 1'}}
                    shop/start: {{type: boolean, value: true}}
                    shop/empty: {{type: string, value: ''}}
                    shop/password: {{type: password, value: '{password}'}}
            "
        )
    };
    for password in ["first-word", r"sec\ond word"] {
        bench
            .keep_plan(&answers(password))
            .assert_never_says("word\"}")
            .assert_never_says(password);
    }
    let asked = "for q in kind start password; do echo GET shop/$q; done | debconf-communicate";
    assert_eq!(bench.sh(asked).trim_end(), "0 Internet Site # 1\n0 true\n0 sec\\ond word");
    bench.refuse(&answers(r"cut\nshort"), &[("shop", "must be one line")]);

    bench.keep_plan("{lab-hello: {pkg.installed: [cache_valid_time: 3600]}, hold: {pkg.held: [pkgs: [lab-hello, sed]]}}");
    assert_eq!(bench.sh("apt-mark showhold").trim_end(), "lab-hello\nsed");
    bench.keep_plan("{grep: {pkg.held: [replace: true]}}");
    assert_eq!(bench.sh("apt-mark showhold").trim_end(), "grep");
    bench.keep_plan("{release all: {pkg.unheld: [all: true]}}");
    assert_eq!(bench.sh("apt-mark showhold").trim_end(), "");
    bench.refuse("lab-none: pkg.held", &[("lab-none", "is not installed")]);
}

/// The kernel is the test machine's own, so `swapon` is a stand-in that only says what it was asked.
#[test]
fn swap_is_started_and_listed_once() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh(r#"printf '#!/bin/sh\necho "$@" >>/root/swapon\n' >/usr/sbin/swapon; touch '/srv/swap file'; echo '# none' >/etc/fstab"#);
    for _ in 0..2 {
        bench.apply("/srv/swap file: mount.swap").assert_exit(0);
    }
    assert_eq!(
        bench.lab.read(HOST, "/etc/fstab"),
        "# none\n/srv/swap\\040file\t\tnone\tswap\tdefaults\t0 0\n"
    );
    assert!(bench.lab.read(HOST, "/root/swapon").starts_with("-- /srv/swap file\n"));
    bench.refuse("/srv/none: mount.swap", &[("/srv/none", "does not exist")]);
}
