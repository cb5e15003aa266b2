use super::{Bench, HOST};
use crate::support::Lab;

/// An ACL that lets user 7 read, a capability, and an attribute of the user's own.
const SET_ATTRIBUTES: &str = r#"python3 -c "
import os, struct
acl = [(1, 6, -1), (2, 4, 7), (4, 4, -1), (16, 4, -1), (32, 0, -1)]
acl = struct.pack('<I', 2) + b''.join(struct.pack('<HHi', *entry) for entry in acl)
os.setxattr('/srv/kept', 'system.posix_acl_access', acl)
os.setxattr('/srv/kept', 'security.capability', struct.pack('<5I', 0x2000001, 1 << 10, 0, 0, 0))
os.setxattr('/srv/kept', 'user.note', b'kept')""#;
const SHOW_ATTRIBUTES: &str = r#"stat -c '%U %G %a' /srv/kept; python3 -c "
import os
print(sorted((name, os.getxattr('/srv/kept', name)) for name in os.listxattr('/srv/kept')))""#;

#[test]
fn files_are_safe() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    what_the_state_does_not_set_is_kept(&bench);
    a_full_disk_leaves_the_old_file_and_a_mount_is_not_emptied(&bench);
    a_users_links_do_not_lead_root_astray(&bench);
    a_script_runs_as_a_user_although_tmp_is_noexec(&bench);
    bench.lab.assert_clean();
}

fn what_the_state_does_not_set_is_kept(bench: &Bench) {
    bench.sh("echo old > /srv/kept; chown admin:adm /srv/kept; echo old > /srv/saved");
    bench.sh(SET_ATTRIBUTES);
    let before = bench.sh(SHOW_ATTRIBUTES);
    assert!(before.starts_with("admin adm 640") && before.contains("capability"), "{before}");
    let sls = "
        kept: {file.managed: [name: /srv/kept, contents: new secret, show_changes: false]}
        saved: {file.managed: [name: /srv/saved, contents: new, backup: minion]}
        ";
    bench.converge(sls, &["kept", "saved"]).assert_never_says("new secret");
    assert_eq!(bench.sh(SHOW_ATTRIBUTES), before);
    assert_eq!(bench.sh("cat /srv/kept /var/lib/saltmarsh/file_backup/srv/*"), "new secret\nold");
    bench.sh("rm -r /var/lib/saltmarsh/file_backup");
}

fn a_full_disk_leaves_the_old_file_and_a_mount_is_not_emptied(bench: &Bench) {
    bench.sh("
        mkdir -p /srv/tree/small && mount -t tmpfs -o size=64k tmpfs /srv/tree/small
        echo old > /srv/tree/small/file && mkfifo /srv/fifo
    ");
    bench.project.write_bytes("states/large", &vec![b'x'; 3 << 20]);
    bench.refuse(
        "
        full: {file.managed: [name: /srv/tree/small/file, source: 'salt://large']}
        mounted: {file.absent: [name: /srv/tree]}
        fifo: {file.managed: [name: /srv/fifo, contents: x]}
        fifo-edit: {file.append: [name: /srv/fifo, text: x]}
        root: {file.absent: [name: /srv/..]}
        ",
        &[
            ("full", "No space left"),
            ("mounted", "is mounted there"),
            ("fifo", "a FIFO"),
            ("fifo-edit", "a FIFO"),
            ("root", "will not remove /"),
        ],
    );
    assert_eq!(bench.sh("cd /srv/tree/small; ls -A; cat file"), "file\nold");
    // From one file system to another.
    bench.converge(
        "moved: {file.rename: [name: /srv/moved, source: /srv/tree/small/file]}",
        &["moved"],
    );
    assert_eq!(bench.sh("ls -A /srv/tree/small; cat /srv/moved"), "old");
}

fn a_users_links_do_not_lead_root_astray(bench: &Bench) {
    bench.sh("
        mkdir /srv/private && echo private > /srv/private/file
        cd /home/admin && runuser -u admin -- sh -c '
            mkdir site own; ln -s /srv/private site/folder; ln -s /srv/private/file site/file
            ln -s own mine'
    ");
    let private = || bench.sh("stat -c '%U %a' /srv/private /srv/private/*; cat /srv/private/*");
    let before = private();
    bench.refuse(
        "
        file: {file.managed: [name: /home/admin/site/file, contents: x, user: admin]}
        folder: {file.managed: [name: /home/admin/site/folder/new, contents: x]}
        own: {file.managed: [name: /home/admin/mine/file, contents: x]}
        owned: {file.directory: [name: /home/admin/site, user: daemon, mode: 700, recurse: [user, mode]]}
        cleaned: {file.directory: [name: /home/admin/site, clean: true]}
        ",
        &[("file", "will not follow"), ("folder", "will not follow")],
    );
    assert_eq!(private(), before);
    assert_eq!(bench.sh("ls -A /home/admin/site; cat /home/admin/own/file"), "x");
}

fn a_script_runs_as_a_user_although_tmp_is_noexec(bench: &Bench) {
    bench.sh("mount -t tmpfs -o noexec tmpfs /tmp");
    bench.project.write("states/greet.sh", "#!/bin/sh\necho \"$(id -un):$1\"\n");
    let run = bench
        .apply("greet: {cmd.script: [source: 'salt://greet.sh', runas: admin, args: ['$(a b)']]}");
    assert_eq!(run.assert_exit(0).state(HOST, "greet")["changes"]["stdout"], "admin:$(a b)");
}
