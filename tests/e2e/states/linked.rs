//! Files that are bind-mounted, hard-linked, behind a link, watched, labelled or oddly named.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use super::{Bench, HOST};
use crate::support::{Lab, Project};

/// Applies a saved plan, and checks that nothing is left to do.
fn settle(project: &Project, sls: &str) {
    project.state("main.sls", sls).local(&["plan", "main", "-o", "plan"]).run().assert_exit(2);
    project.saltmarsh(&["apply", "--plan", "plan"]).run().assert_exit(0);
    project.local(&["plan", "main"]).run().assert_exit(0);
}

#[test]
fn bind_mounted_and_hard_linked_files_are_written_in_place() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh("
        cp /etc/hosts /srv/hosts && mount --bind /srv/hosts /etc/hosts
        echo 'timeout=9 seconds' >/srv/grub.conf && chmod 4755 /srv/grub.conf && ln /srv/grub.conf /srv/menu.lst
        echo secret >/srv/secret && ln /srv/secret /home/admin/planted
        mkdir /small && mount -t tmpfs -o size=16k,mode=755 none /small && echo old >/small/a && ln /small/a /small/b
    ");
    let sls = "
        db.internal: {host.present: [ip: 192.0.2.5]}
        /srv/grub.conf: {file.replace: [pattern: '=.*', repl: '=3']}
        /home/admin/planted: {file.managed: [contents: new, user: admin]}
        ";
    bench.converge(sls, &["db.internal", "/srv/grub.conf", "/home/admin/planted"]);
    let seen = bench.sh(
        "grep -c db.internal /srv/hosts; cat /srv/menu.lst /srv/secret; stat -c %a /srv/menu.lst",
    );
    assert_eq!(seen, "1\ntimeout=3\nsecret\n4755");

    bench.refuse(
        "/small/a: {file.managed: [contents: {{ 'x' * 100000 }}]}",
        &[("/small/a", "No space")],
    );
    assert_eq!(bench.sh("cat /small/b; test ! -e /var/lib/saltmarsh/in-place"), "old");

    // As a power cut in the middle of a write leaves things.
    bench.sh(r"mkdir -p /var/lib/saltmarsh/in-place/x && cd /var/lib/saltmarsh/in-place/x
        printf 'one\ntwo\n' >old; printf 'ONE\nTWO\n' >new; printf /small/a >path; printf 'ONE\ntwo\n' >/small/a");
    bench.apply("/small/a: {file.append: [text: three]}").assert_exit(0);
    assert_eq!(bench.sh("cat /small/b"), "one\ntwo\nthree");
}

#[test]
fn a_new_file_appears_by_rename_and_gets_its_label() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh(r#"mkdir /srv/watched && echo old >/srv/old
        mount -t tmpfs none /sys/fs && mkdir /sys/fs/selinux && touch /sys/fs/selinux/enforce
        printf '#!/bin/sh\necho "$@" >>/run/labelled\n' | install /dev/stdin /usr/sbin/restorecon"#);
    let watch = "
import ctypes, os
libc, MOVED_TO = ctypes.CDLL(None), 0x80
events = libc.inotify_init()
libc.inotify_add_watch(events, b'/srv/watched', MOVED_TO)
print('watching', flush=True)
print(os.read(events, 4096)[16:].rstrip(bytes(1)).decode())";
    let watcher = bench.lab.exec(HOST, &["python3", "-c", watch]).spawn();
    watcher.wait_for_output("watching");
    let sls = "{/srv/watched/new: {file.managed: [contents: a]}, /srv/old: {file.managed: [contents: a]}}";
    bench.apply(sls).assert_exit(0);
    assert_eq!(watcher.wait().stdout, "watching\nnew\n");
    assert_eq!(bench.sh("cat /run/labelled"), "-- /srv/watched/new");
}

#[test]
fn a_link_that_a_state_gave_away_is_still_followed_but_only_where_it_was() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh("mkdir /srv/volume && ln -s /srv/volume /srv/data");
    let sls = "{/srv/data: {file.directory: [user: admin]}, /srv/data/file: {file.managed: [contents: a]}}";
    bench.converge(sls, &["/srv/data", "/srv/data/file"]);
    bench.sh("mv /srv/data /home/admin/moved");
    bench.refuse(
        "/home/admin/moved/file: file.absent",
        &[("/home/admin/moved/file", "will not follow")],
    );
}

#[test]
fn clean_keeps_what_a_required_recurse_puts_in_its_folder() {
    let project = Project::new();
    project.state("base/conf/a", "a").state("base/conf/sub/b", "b").state("site/sub/c", "c");
    project.write("root/conf/stale", "").write("root/conf/sub/stale", "");
    for cleaner in ["file.recurse: [source: 'salt://site'", "file.directory: [mode: 700"] {
        let sls = format!(
            "above: {{file.recurse: [name: $ROOT, source: 'salt://base']}}\n\
             beside: {{file.recurse: [name: $ROOT/conf, source: 'salt://site']}}\n\
             cleaner: {{{cleaner}, name: $ROOT/conf, clean: true, require: [above, beside]]}}"
        );
        settle(&project, &sls);
        let found =
            walkdir::WalkDir::new(project.path("root/conf")).min_depth(1).sort_by_file_name();
        let names = found.into_iter().map(|it| it.unwrap().file_name().to_owned());
        assert_eq!(Vec::from_iter(names), ["a", "sub", "b", "c"]);
    }
}

#[test]
fn recurse_copies_through_a_linked_folder_and_keeps_names_that_are_not_utf8() {
    let project = Project::new();
    let latin = OsStr::from_bytes(b"caf\xe9");
    project.state("app/uploads/README", "ours").state("app/logs/README", "ours");
    std::fs::write(project.path("states/app").join(latin), "latin").unwrap();
    project.write("root/disk/photo", "theirs").write("root/app/real/stale", "");
    symlink("../disk", project.path("root/app/uploads")).unwrap();
    symlink("real", project.path("root/app/logs")).unwrap();
    settle(&project, "$ROOT/app: {file.recurse: [source: 'salt://app', clean: true]}");
    let found = ["disk/README", "disk/photo", "app/real/README"]
        .map(|it| project.read(&format!("root/{it}")));
    assert_eq!(found, ["ours", "theirs", "ours"]);
    assert_eq!(std::fs::read(project.path("root/app").join(latin)).unwrap(), b"latin");
}
