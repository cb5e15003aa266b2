use super::{Bench, HOST};
use crate::support::Lab;

const HASH: &str = "$6$salt$notARealHash";

#[test]
fn users_and_groups_through_their_life() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    let create = format!(
        "
        ops: {{group.present: [gid: 1900]}}
        ann:
          user.present:
            - uid: 2001
            - fullname: Ann $(Example)
            - shell: /bin/bash
            - groups: [ops]
            - optional_groups: [adm, nowhere]
            - password: {HASH}
            - maxdays: 90
        service-user: {{user.present: [system: true, gid: ops, createhome: false]}}
        notes: {{file.managed: [name: /home/ann/notes, user: ann, group: ann, mode: 640]}}
        whoami:
          cmd.run:
            - name: echo $(id -un) $(id -Gn) $HOME $PWD > who
            - runas: ann
            - creates: /home/ann/who
        "
    );
    let ids = ["ops", "ann", "service-user", "notes", "whoami"];
    bench.converge(&create, &ids).assert_never_says(HASH);
    assert_eq!(bench.sh("getent passwd ann"), "ann:x:2001:2001:Ann $(Example):/home/ann:/bin/bash");
    assert_eq!(bench.sh("getent shadow ann | cut -d: -f2,5"), format!("{HASH}:90"));
    assert_eq!(bench.sh("cat /home/ann/who"), "ann ann adm ops /home/ann /home/ann");
    assert!(!bench.lab.exists(HOST, "/home/service-user"));

    let change = "
        ann:
          user.present:
            - home: /srv/ann
            - persist_home: true
            - groups: [ops]
            - password_lock: true
        ops: {group.present: [addusers: [root]]}
        ";
    bench.converge(change, &["ann", "ops"]);
    assert_eq!(bench.sh("id -Gn ann; stat -c %U /srv/ann/notes"), "ann ops\nann");
    assert_eq!(bench.sh("getent shadow ann | cut -d: -f2"), format!("!{HASH}"));
    assert_eq!(bench.sh("getent group ops"), "ops:x:1900:ann,root");

    bench.refuse(
        "
        ann: {user.present: [uid: 2002]}
        bob: {user.present: [groups: [nowhere]]}
        twin: {group.present: [gid: 1900]}
        bin: {user.absent: [purge: true]}
        ",
        &[
            ("ann", "allow_uid_change"),
            ("bob", "no group `nowhere`"),
            ("twin", "taken by group ops"),
            ("bin", "will not purge /bin"),
        ],
    );
    let remove = "
        ann: {user.absent: [purge: true]}
        own-group: {group.absent: [name: ann]}
        service-user: user.absent
        ops: group.absent
        ";
    bench.converge(remove, &["ann", "service-user", "ops"]);
    assert_eq!(
        bench.sh("set +e; getent passwd ann; getent group ann ops; ls /srv/ann 2>&-; true"),
        ""
    );
    bench.lab.assert_clean();
}

#[test]
fn accounts_that_only_the_c_library_finds_are_known() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&["libnss-extrausers"]);
    bench.sh("apt-get install -qq libnss-extrausers");
    bench.sh("echo far:x:4001:100::/:/bin/sh >/var/lib/extrausers/passwd");
    let owned = "owned: {file.managed: [name: /srv/owned, user: far, group: terse]}";
    bench.refuse(owned, &[("owned", "no user `far`")]);

    bench.sh("sed -i 's/^passwd:.*/passwd: files extrausers/' /etc/nsswitch.conf");
    bench.refuse(owned, &[("owned", "no group `terse`")]);
    // The line lacks its last colon.
    bench.sh("echo terse:x:4002 >>/etc/group");
    bench.converge(owned, &["owned"]);
    assert_eq!(bench.sh("stat -c %u:%g /srv/owned"), "4001:4002");
}
