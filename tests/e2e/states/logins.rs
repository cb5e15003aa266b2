//! Commands under other shells, and with a user's login environment and directory groups.

use super::{Bench, HOST};
use crate::support::{Finished, Lab, wait_until};

fn stdout(run: &Finished, id: &str) -> String {
    run.state(HOST, id)["changes"]["stdout"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn tcsh_and_fish_serve_as_login_shells_and_as_a_states_shell() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&["tcsh", "fish"]);
    bench.sh("apt-get install -qq -y tcsh fish; useradd -m ann; mkdir -p ~ann/.config/fish
        echo 'echo hi; setenv WORD tcsh' >~ann/.login
        echo 'echo hi; set -x WORD fish' >~ann/.config/fish/config.fish; chown -R ann ~ann");
    bench.project.state("named.sh", "#!/bin/sh\necho \"$1\"\n");
    for (shell, own_syntax) in [("tcsh", "set a = own; echo $a"), ("fish", "set a own; echo $a")] {
        bench.sh(&format!("chsh -s /usr/bin/{shell} ann; chsh -s /usr/bin/{shell} root"));
        bench.project.state("bare.sh", &format!("{own_syntax}\n"));
        let run = bench.apply(&format!(
            "
            posix: {{cmd.run: [name: 'a=1; echo $a', onlyif: 'true', check_cmd: 'true']}}
            skipped: {{cmd.run: [name: 'false', unless: 'true']}}
            checked: {{file.managed: [name: /srv/{shell}, contents: x, check_cmd: grep x]}}
            waited: {{wait.until: [name: 'test -e /srv/{shell}', timeout: 20]}}
            own: {{cmd.run: [name: '{own_syntax}', shell: {shell}, onlyif: 'true']}}
            behind: {{cmd.run: [name: '{own_syntax} >/srv/bg-{shell}', shell: {shell}, bg: true]}}
            named: {{cmd.script: [source: 'salt://named.sh', args: a$b, shell: {shell}]}}
            bare: {{cmd.script: [source: 'salt://bare.sh', shell: {shell}]}}
            profile: {{cmd.run: [name: echo $WORD, runas: ann]}}
            "
        ));
        run.assert_exit(0);
        let printed = ["posix", "own", "named", "bare", "profile"].map(|id| stdout(&run, id));
        assert_eq!(printed, ["1", "own", "a$b", "own", shell]);
        let job = format!("cat /srv/bg-{shell} || true");
        wait_until("the job has ended", || bench.sh(&job) == "own");
    }
    bench.lab.assert_clean();
}

#[test]
fn runas_has_the_login_environment_but_a_plan_does_not() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh(r#"
        echo 'SITE="north pole"' >>/etc/environment
        echo 'echo hello; echo oops >&2; export NOW=$(date +%N) WORD=profile PATH=$HOME/bin:/bin' >/etc/skel/.profile
        useradd -m -s /usr/sbin/nologin daemonic; useradd -m stuck; echo 'sleep 999' >~stuck/.profile
    "#);
    let states = "
        ann: {user.present: [shell: /bin/bash]}
        plain: {cmd.run: [name: echo $WORD $PATH $SITE, runas: ann, onlyif: test $NOW]}
        own: {cmd.run: [name: echo $WORD $PATH, runas: ann, env: {WORD: own}, prepend_path: /a]}
        path: {cmd.run: [name: echo $PATH, runas: ann, env: {PATH: /b}, prepend_path: /a]}
        nologin: {cmd.run: [name: echo $WORD, runas: daemonic]}
        stuck: {cmd.run: [name: echo $USER, runas: stuck, timeout: 8]}
        nobody-else: {cmd.run: [name: echo x$NOW, group: daemon]}
        ";
    bench.run(states, &["plan", "main", "-o", "plan"]).assert_exit(2);
    let apply = bench.lab.on_controller(bench.project.saltmarsh(&["apply", "--plan", "plan"]));
    let run = apply.json().run();
    run.assert_exit(0).assert_never_says("oops");
    assert_eq!(stdout(&run, "plain"), "profile /home/ann/bin:/bin north pole");
    let printed = ["own", "path", "nologin", "stuck", "nobody-else"].map(|id| stdout(&run, id));
    assert_eq!(printed, ["own /a:/home/ann/bin:/bin", "/a:/b", "profile", "stuck", "x"]);
    bench.lab.assert_clean();
}

#[test]
fn a_directorys_groups_count_for_a_local_user() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&["libnss-extrausers"]);
    bench.sh(r"apt-get install -qq libnss-extrausers
        printf 'far:x:5000:ann,bob\nclosed:x:5001:\n' >/var/lib/extrausers/group
        echo bob:x:4001:100::/:/bin/sh >/var/lib/extrausers/passwd
        sed -i -E 's/^(passwd|group):.*/\1: files extrausers/' /etc/nsswitch.conf");
    let users = "
        ann: {user.present: [groups: [far, adm]]}
        bob: {user.present: [groups: [far]]}
        ";
    bench.converge(users, &["ann"]);
    let run = bench.apply(
        "
        ann: {cmd.run: [name: id -Gn, runas: ann]}
        bob: {cmd.run: [name: id -Gn, runas: bob]}
        listed: {cmd.run: [name: echo {{ salt['user.list_groups']('ann') | join(' ') }}]}
        ",
    );
    let printed = ["ann", "bob", "listed"].map(|id| stdout(&run, id));
    assert_eq!(printed, ["ann adm far", "users far", "adm ann far"]);
    bench.refuse("ann: {user.present: [groups: [closed]]}", &[("ann", "in the directory")]);
}
