//! ACLs, attributes, grains, the mine, npm and upgrades.

use serde_json::json;

use super::{Bench, HOST};
use crate::support::{Lab, Project};

#[test]
fn access_lists_and_attributes() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&["acl", "e2fsprogs"]);
    bench.sh(
        "mkdir -p /srv/shared/in; touch /srv/shared/in/file; ln -s /etc/shadow /srv/shared/out",
    );
    let shared = "
        acl: pkg.installed
        reader: user.present
        now: {acl.present: [name: /srv/shared, acl_type: user, acl_name: reader, perms: rX, recurse: true]}
        later: {acl.list_present: [name: /srv/shared, acl_type: 'd:g', acl_names: [adm, 7], perms: 6, recurse: true]}
        ";
    bench.keep_plan(shared);
    let entries = |path: &str| bench.sh(&format!("getfacl -cpE {path} | grep -v :: | xargs"));
    assert_eq!(
        entries("/srv/shared/in"),
        "user:reader:r-x default:group:adm:rw- default:group:lp:rw-"
    );
    assert_eq!(
        (entries("/srv/shared/in/file"), entries("/etc/shadow")),
        ("user:reader:r--".into(), String::new())
    );
    bench.sh("setfacl -b /srv/shared/in/file");
    bench.converge(shared, &["now"]);
    bench.keep_plan("/srv/shared: {acl.list_absent: [acl_type: user, acl_names: [reader, gone], recurse: true]}");
    assert_eq!(entries("/srv/shared/in/file"), "");
    bench.refuse(
        "/srv: {acl.present: [acl_type: user, acl_name: gone, perms: r]}",
        &[("/srv", "no user gone")],
    );

    // The lab's own disk is an overlay, which hides attributes.
    bench.sh("apt-get install -qq -y e2fsprogs; mkdir /srv/own; mount -t tmpfs none /srv/own");
    let locked = |text: &str, attributes: &str| {
        format!("/srv/own/f: {{file.managed: [contents: {text}, attrs: '{attributes}']}}")
    };
    let state = || bench.sh("cat /srv/own/f; lsattr /srv/own/f | cut -d' ' -f1 | tr -d e-");
    bench.keep_plan(&locked("one", "i"));
    bench.keep_plan(&locked("two", "i"));
    assert_eq!(state(), "two\ni");
    bench.keep_plan(&locked("two", ""));
    assert_eq!(state(), "two");
}

#[test]
fn grains_and_the_mine_reach_the_next_run() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.keep_plan(
        "
        site:rack: {grains.present: [value: 4]}
        site:row: {grains.present: [value: '010']}
        roles: {grains.list_present: [value: [web, canary]]}
        more: {grains.append: [name: roles, value: db]}
        os: grains.exists
        ",
    );
    bench.keep_plan("{roles: {grains.list_absent: [value: canary]}, 'site:rack': {grains.absent: [destructive: true]}}");
    bench.refuse(
        "{roles: {grains.present: [value: x]}, kernel: {grains.absent: [destructive: true]}, none: grains.exists}",
        &[("roles", "force: true"), ("kernel", "does not come from"), ("none", "no grain")],
    );
    let calls = "
        calls:
          module.run:
            - grains.setval: [ready, true]
            - mine.send: [greeting, mine_function: cmd.run, echo hello]
            - mine.update: []
            - test.sleep: [length: 0]
            - hosts.set_host: [192.0.2.7, peer]
        ";
    bench.apply(calls).assert_exit(0);
    let shown = || {
        let seen = "{{ [grains.site, grains.roles, grains.ready, salt['mine.get']('*', 'greeting')] | json | json }}";
        let run = bench.apply(&format!("seen: {{test.show_notification: [text: {seen}]}}"));
        serde_json::from_str::<serde_json::Value>(
            run.state(HOST, "seen")["comment"].as_str().unwrap(),
        )
        .unwrap()
    };
    assert_eq!(shown(), json!([{"row": "010"}, ["web", "db"], true, {"h1": "hello"}]));
    let stored = bench.sh("ls /var/lib/saltmarsh/mine/*");
    bench.lab.write(HOST, &stored, include_str!("../../formats/mine-1.json"));
    assert_eq!(shown()[3], json!({"h1": ["stored", 1]}));

    bench.lab.write(HOST, "/etc/salt/grains", "roles: [unclosed\n");
    assert!(!bench.apply("a: {grains.present: [value: 1]}").status.success());
    assert_eq!(bench.sh("cat /etc/salt/grains"), "roles: [unclosed");
}

#[test]
fn an_upgrade_keeps_holds_and_what_is_automatic() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh("apt-get install -qq -y lab-hello=1.0 lab-daemon; apt-mark auto lab-hello; apt-mark hold lab-hello");
    let upgrade = "all: {pkg.uptodate: [refresh: true]}";
    bench.run(upgrade, &["plan", "main"]).assert_exit(0);
    bench.sh("apt-mark unhold lab-hello");
    let applied = bench.keep_plan(upgrade);
    assert_eq!(
        applied.state(HOST, "all")["changes"],
        json!({"lab-hello": {"old": "1.0", "new": "1.1"}})
    );
    assert_eq!(bench.sh("apt-mark showauto lab-hello"), "lab-hello");
}

#[test]
fn npm_installs_from_a_registry_of_our_own() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&["npm"]);
    bench.sh(
        r#"apt-get install -qq -y --no-install-recommends npm
        mkdir -p /srv/registry/package /srv/app /srv/other; cd /srv/registry
        for version in 1.0.0 1.2.0; do
          echo "{\"name\": \"hello\", \"version\": \"$version\"}" > package/package.json; tar czf $version.tgz package
          all="${all:+$all,} \"$version\": {\"name\": \"hello\", \"version\": \"$version\", \"dist\": {\"tarball\": \"http://127.0.0.1:8873/$version.tgz\"}}"
        done
        echo "{\"name\": \"hello\", \"dist-tags\": {\"latest\": \"1.2.0\"}, \"versions\": {$all}}" > hello
        echo registry=http://127.0.0.1:8873 > /root/.npmrc
        setsid python3 -m http.server -b 127.0.0.1 8873 >/dev/null 2>&1 &"#,
    );
    bench.keep_plan(
        r#"
        hello@1.0.0: npm.installed
        app: {npm.installed: [pkgs: ['hello@^1.1'], dir: /srv/app]}
        /srv/other/package.json: {file.managed: [contents: '{"dependencies": {"hello": "1.0.0"}}']}
        /srv/other: npm.bootstrap
        "#,
    );
    let versions = "cat $(npm root -g)/hello/package.json /srv/*/node_modules/hello/package.json | cut -d'\"' -f8 | xargs";
    assert_eq!(bench.sh(versions), "1.0.0 1.2.0 1.0.0");
    bench.apply("hello@latest: npm.installed").assert_changed(HOST, &["hello@latest"]);
    bench.apply("hello@latest: npm.installed").assert_exit(0).assert_changed(HOST, &[]);
    bench.keep_plan("hello: npm.removed");
    bench.refuse("nothing: npm.installed", &[("nothing", "404")]);
}

fn apply(project: &Project, sls: &str) -> crate::support::Finished {
    project.state("main.sls", sls).local(&["apply", "main"]).json().run()
}

#[test]
fn variables_hold_for_later_commands_and_guards() {
    let project = Project::new();
    let sls = r#"
        set: {environ.setenv: [value: {STAGE: blue, OWN: no-one, HOME: false}, false_unsets: true]}
        show: {cmd.run: [name: 'echo $STAGE $OWN ${HOME-unset}', env: [OWN: mine], onlyif: test "$STAGE" = blue]}
        "#;
    let run = apply(&project, sls);
    assert_eq!(
        run.assert_changed("local", &["show"]).state("local", "show")["changes"]["stdout"],
        "blue mine unset"
    );
    project.local(&["plan", "main"]).json().run().assert_changed("local", &["show"]);
}

#[test]
fn a_patch_that_does_not_fit_changes_nothing() {
    let project = Project::new();
    let patch =
        "--- one\n+++ one\n@@ -1,3 +1,2 @@\n a\n-b\n c\n--- two\n+++ two\n@@ -1 +1 @@\n-x\n+y\n";
    project
        .write_bytes("root/fix", patch.as_bytes())
        .write_bytes("root/tree/one", b"a\nb\nc\n")
        .write_bytes("root/tree/two", b"z\n");
    let sls = "fix: {file.patch: [name: $ROOT/tree, source: $ROOT/fix]}";
    apply(&project, sls).assert_exit(1).assert_comment("local", "fix", "Hunk #1 FAILED");
    assert_eq!(std::fs::read_dir(project.path("root/tree")).unwrap().count(), 2);
    assert_eq!(project.read("root/tree/one"), "a\nb\nc\n");
    project.write_bytes("root/tree/two", b"x\n");
    apply(&project, sls).assert_changed("local", &["fix"]);
    apply(&project, sls).assert_exit(0).assert_changed("local", &[]);
    assert_eq!(project.read("root/tree/one"), "a\nc\n");
}

#[test]
fn toml_is_merged_and_fstab_lines_are_matched_by_device() {
    let project = Project::new();
    project.write_bytes("root/app.toml", b"since = 2020-01-01\n[server]\nhost = 'a'\n");
    project.write_bytes("root/fstab", b"/dev/none /old ext4 defaults 0 0\n");
    let sls = "
        toml: {file.serialize: [name: $ROOT/app.toml, serializer: toml, merge_if_exists: true, dataset: {server: {port: 80, off: null}}]}
        disk: {mount.mounted: [name: $ROOT, device: /dev/none, fstype: ext4, mount: false, config: $ROOT/fstab, match_on: device]}
        ";
    apply(&project, sls).assert_exit(0).assert_changed("local", &["toml", "disk"]);
    apply(&project, sls).assert_exit(0).assert_changed("local", &[]);
    assert_eq!(
        project.read("root/app.toml"),
        "since = 2020-01-01\n\n[server]\nhost = \"a\"\nport = 80\n"
    );
    assert!(
        project.read("root/fstab").lines().count() == 1
            && !project.read("root/fstab").contains("/old")
    );
}

#[test]
fn a_working_copy_may_only_fetch() {
    let project = Project::new();
    let commit = "git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m one";
    let grow = format!(
        "grow: {{cmd.run: [name: 'git init -q origin && cd origin && {commit}', cwd: $ROOT]}}"
    );
    let sls = "copy: {git.latest: [name: $ROOT/origin, target: $ROOT/copy, update_head: false]}";
    let head = || {
        apply(&project, "head: {cmd.run: [name: git rev-list --count HEAD, cwd: $ROOT/copy]}")
            .state("local", "head")["changes"]["stdout"]
            .clone()
    };
    for _ in 0..2 {
        apply(&project, &grow).assert_exit(0);
        apply(&project, sls).assert_exit(0).assert_changed("local", &["copy"]);
        apply(&project, sls).assert_exit(0).assert_changed("local", &[]);
        assert_eq!(head(), "1");
    }
    apply(&project, &sls.replace("false", "true")).assert_changed("local", &["copy"]);
    assert_eq!(head(), "2");
}
