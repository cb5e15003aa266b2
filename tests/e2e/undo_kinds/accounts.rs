use super::Bench;
use crate::support::Lab;

/// The order of lines and of members says nothing.
const SURVEY: &str = "sort /etc/passwd /etc/shadow; cut -d: -f1,3 /etc/group | sort; \
    for user in $(cut -d: -f1 /etc/passwd | sort); do id -Gn $user | xargs -n1 | sort | xargs; done; \
    find /srv -printf '%p %U %G %m\\n' | sort";

#[test]
fn users_groups_memberships_and_passwords() {
    let Some(bench) = Bench::new(Lab::up(1), SURVEY) else { return };
    bench.sh("
        groupadd -g 2100 ops; groupadd -g 2200 spent; groupadd -g 2300 own
        useradd -u 2001 -G ops,spent -p SECRETold -m -d /srv/ann ann; chage -d 100 -M 30 ann
        useradd -u 2002 -G ops -p SECRETbob -c Bob -m -d /srv/bob bob; echo notes > /srv/bob/notes
    ");
    let (_, plan) = bench.round_trip(
        "
        dev: {group.present: [gid: 2400, members: [ann]]}
        ann: {user.present: [shell: /bin/bash, password: SECRETnew, uid: 2011, allow_uid_change: true, groups: [dev, spent]]}
        carl: {user.present: [groups: [ops, dev], password: SECRETcarl]}
        own: {user.present: [gid: own, createhome: false]}
        bob: {user.absent: [purge: true]}
        spent: group.absent
        ops: {group.present: [gid: 2101]}
        ",
    );
    plan.assert_says("/home/carl stays").assert_says("restore with uid 2002");
    assert_eq!(
        bench.sh("cat /srv/bob/notes; ls /home/carl/.profile"),
        "notes\n/home/carl/.profile"
    );

    let run = bench.apply("{ann: {user.present: [shell: /bin/bash]}, web: group.present}");
    bench.assert_conflict(&run, "usermod -s /bin/false ann", "user ann");
    bench.sh("usermod -s /bin/bash -p SECRETown ann; usermod -aG web bob");
    bench.undo(&[&run]).assert_exit(0).assert_says("group web stays, as it has bob");
    assert_eq!(
        bench.sh("grep -h ^ann /etc/passwd | cut -d: -f7; grep -c SECRETown /etc/shadow"),
        "/bin/sh\n1"
    );
}
