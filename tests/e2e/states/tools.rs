//! States that drive cron, OpenSSH, git and pip.

use super::Bench;
use crate::support::Lab;

fn with_packages(packages: &[&str]) -> Option<Bench> {
    let bench = Bench::new(Lab::up(1))?;
    bench.lab.stock(packages);
    bench.sh(&format!("apt-get install -qq -y {}", packages.join(" ")));
    Some(bench)
}

#[test]
fn crontabs_and_ssh_keys() {
    let Some(bench) = with_packages(&["cron"]) else { return };
    bench.sh("echo '1 2 3 4 5 own' | crontab -u admin -");
    let jobs = |command| {
        format!(
            "
            backup: {{cron.present: [name: {command}, identifier: b, user: admin, minute: '7:7', hour: random]}}
            warm: {{cron.present: [user: admin, special: '@reboot', commented: true]}}
            MAILTO: {{cron.env_present: [user: admin, value: '']}}
            "
        )
    };
    bench.converge(&jobs("old"), &["backup", "warm", "MAILTO"]);
    let first = bench.sh("crontab -lu admin");
    assert!(first.contains("MAILTO=\"\"\n# SALT_CRON_IDENTIFIER:b\n7 "), "{first}");
    assert!(first.ends_with("#DISABLED#@reboot warm"), "{first}");
    bench.converge(&jobs("new"), &["backup"]);
    assert_eq!(bench.sh("crontab -lu admin"), first.replace("* old", "* new"));
    let removal = "
        b: {cron.absent: [user: admin]}
        warm: {cron.absent: [user: admin]}
        MAILTO: {cron.env_absent: [user: admin]}
        ";
    bench.converge(removal, &["b", "warm", "MAILTO"]);
    assert_eq!(bench.sh("crontab -lu admin | grep -v '^#'"), "1 2 3 4 5 own");

    let key = bench.sh("ssh-keygen -qt ed25519 -N '' -C laptop -f /root/key; cat /root/key.pub");
    let fingerprint = bench.sh("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key | cut -d' ' -f2");
    let access = format!(
        "
        joe: {{user.present: [password: '*']}}
        key: {{ssh_auth.present: [user: joe, source: /root/key.pub, options: ['command=\"echo in\"']]}}
        localhost: {{ssh_known_hosts.present: [fingerprint: '{fingerprint}']}}
        "
    );
    bench.converge(&access, &["joe", "key", "localhost"]);
    let login = "ssh -i /root/key -o BatchMode=yes joe@localhost || true";
    assert_eq!(bench.sh(login), "in");
    assert_eq!(bench.sh("stat -c '%U %a' ~joe/.ssh ~joe/.ssh/*"), "joe 700\njoe 600");
    bench.converge(&format!("{key}: {{ssh_auth.present: [user: joe]}}"), &[&key]);
    assert_eq!(bench.sh("cat ~joe/.ssh/authorized_keys"), key);
    let revoked = format!(
        "{{key: {{ssh_auth.absent: [user: joe, name: {key}]}}, localhost: ssh_known_hosts.absent}}"
    );
    bench.converge(&revoked, &["key", "localhost"]);
    assert_eq!(bench.sh("cat ~joe/.ssh/authorized_keys /etc/ssh/ssh_known_hosts"), "");
    let impostor =
        format!("localhost: {{ssh_known_hosts.present: [fingerprint: {}]}}", "ab".repeat(32));
    bench.refuse(&impostor, &[("localhost", "no key of localhost")]);
    bench.lab.assert_clean();
}

#[test]
fn a_working_copy_follows_its_remote_and_loses_nothing() {
    let Some(bench) = with_packages(&["git"]) else { return };
    let identity = "
        user.name: {git.config_set: [value: Lab, global: true]}
        user.email: {git.config_set: [value: lab@example.invalid, global: true]}
        Color.UI: {git.config_set: [multivar: [a, auto], global: true]}
        ";
    bench.converge(identity, &["user.name", "user.email", "Color.UI"]);
    bench.converge(r"color\..+: {git.config_unset: [global: true, all: true]}", &[r"color\..+"]);
    let commit = |folder, text| {
        bench.sh(&format!("cd {folder}; echo {text} > f; git add f; git commit -qm {text}"))
    };
    bench.sh("git init -qb main /srv/remote");
    commit("/srv/remote", "one");
    bench.sh("git -C /srv/remote tag -am first v1");
    let latest =
        |more| format!("site: {{git.latest: [name: /srv/remote, target: /srv/new/site, {more}]}}");
    bench.converge(&latest(""), &["site"]);
    commit("/srv/remote", "two");
    bench.sh("echo edited > /srv/new/site/f");
    bench.refuse(&latest(""), &[("site", "uncommitted changes")]);
    bench.sh("git -C /srv/new/site checkout -q f");
    bench.converge(&latest("rev: main"), &["site"]);
    commit("/srv/new/site", "local");
    commit("/srv/remote", "three");
    bench.refuse(&latest(""), &[("site", "cannot be fast-forwarded")]);
    assert_eq!(bench.sh("cat /srv/new/site/f"), "local");
    bench.converge(&latest("rev: v1, branch: live, force_reset: true"), &["site"]);
    assert_eq!(bench.sh("cd /srv/new/site; cat f; git branch --show-current"), "one\nlive");
    bench.converge("/srv/remote: {git.cloned: [target: /srv/copy]}", &["/srv/remote"]);
    commit("/srv/remote", "four");
    bench.sh("git -C /srv/remote tag v2");
    let untagged = "/srv/remote: {git.latest: [target: /srv/copy, fetch_tags: false]}";
    bench.converge(untagged, &["/srv/remote"]);
    assert_eq!(bench.sh("cd /srv/copy; cat f; git tag"), "four\nv1");
    bench.refuse("/srv/remote: {git.latest: [target: /srv/new]}", &[("/srv/remote", "not empty")]);
    bench.lab.assert_clean();
}

#[test]
fn python_packages_in_a_virtualenv() {
    let Some(bench) = with_packages(&["python3-venv"]) else { return };
    bench.sh(r"
        mkdir /srv/wheels && cd /srv/wheels
        for version in 1.9 1.10; do
          info=lab_tool-$version.dist-info && mkdir $info && touch $info/RECORD
          printf 'Metadata-Version: 2.1\nName: lab-tool\nVersion: %s\n' $version > $info/METADATA
          printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > $info/WHEEL
          python3 -m zipfile -c lab_tool-$version-py3-none-any.whl $info && rm -r $info
        done
    ");
    bench.project.state("requirements.txt", "# pinned\nLab_Tool<1.10\n");
    let offline = "no_index: true, find_links: /srv/wheels";
    let versions = || bench.sh("ls /srv/venv/lib/*/site-packages | grep lab_tool || true");
    let venv = format!(
        "/srv/venv: {{virtualenv.managed: [requirements: salt://requirements.txt, {offline}]}}"
    );
    bench.converge(&venv, &["/srv/venv"]);
    assert_eq!(versions(), "lab_tool-1.9.dist-info");
    let upgrade =
        format!("lab-tool: {{pip.installed: [bin_env: /srv/venv, upgrade: true, {offline}]}}");
    bench.converge(&upgrade, &["lab-tool"]);
    assert_eq!(versions(), "lab_tool-1.10.dist-info");
    bench.converge("lab-tool: {pip.removed: [bin_env: /srv/venv/bin/pip]}", &["lab-tool"]);
    assert_eq!(versions(), "");

    bench.sh("echo lab-tool > /srv/own.txt");
    bench.project.state("more.txt", "pip");
    let files = "requirements: [/srv/own.txt, 'salt://more.txt', 'salt://requirements.txt']";
    bench.converge(
        &format!("all: {{pip.installed: [pip_bin: /srv/venv/bin/pip, {files}, {offline}]}}"),
        &["all"],
    );
    assert_eq!(versions(), "lab_tool-1.9.dist-info");
    let aside = |version| {
        format!(
            "aside: {{pip.installed: [name: lab-tool=={version}, bin_env: /srv/venv, target: /srv/aside, {offline}]}}"
        )
    };
    bench.converge(&aside("1.10"), &["aside"]);
    assert_eq!(bench.sh("ls /srv/aside"), "lab_tool-1.10.dist-info");
    bench.refuse(&aside("1.9"), &[("aside", "remove that folder")]);
    bench.lab.assert_clean();
}
