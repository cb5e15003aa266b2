//! etcd.backed_up, etcd.restored and their SLS.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::fixture::{Cluster, DATA, Version};
use crate::support::{Finished, repository};

const KUBERNETES: &str = "/etc/kubernetes/pki";
const BUMP: u64 = 1_000_000_000;

fn restore(cluster: &Cluster, verb: &[&str], settings: &str) -> Finished {
    let pillar = format!(r#"{{"restore": {{{settings}}}}}"#);
    cluster.command(verb).args(["kubernetes.restore", "--pillar", &pillar]).run()
}

fn members(cluster: &Cluster, hosts: &str) {
    let pillar =
        format!("kubernetes: {{control_plane: [{hosts}]}}\nbackup: {{to: kept/all.age}}\n");
    cluster.project.common_pillar(&pillar);
}

fn header(cluster: &Cluster, host: &str, field: &str) -> u64 {
    cluster.status(host)["header"][field].as_u64().unwrap()
}

fn value(cluster: &Cluster, host: &str) -> String {
    cluster.etcdctl(host, "get key --print-value-only")
}

on_both_versions!(a_backup_brings_a_cluster_back);
fn a_backup_brings_a_cluster_back(version: Version) {
    let Some(cluster) = Cluster::new(3, version, true) else { return };
    let Cluster { lab, project, .. } = &cluster;
    members(&cluster, "h1, h2, h3");
    cluster.highstate().assert_exit(0);
    lab.sh("h1", &format!("mkdir -p {KUBERNETES}; cd {KUBERNETES}
        for name in {{,front-proxy-}}{{ca.crt,authority.crt,authority.key}} sa.key encryption.yaml; do
          echo \"hush-$name\" >$name; chmod 600 $name
        done"));
    cluster.etcdctl("h1", "put key saved");
    let keyless = cluster.command(&["apply", "kubernetes.backup"]).run();
    keyless.assert_exit(1).assert_says("secret keygen");
    project.saltmarsh(&["secret", "keygen"]).run().assert_exit(0);
    cluster.command(&["plan", "kubernetes.backup", "-o", "plan"]).run().assert_exit(2);
    cluster.apply_plan().assert_exit(0).assert_never_says("hush");
    let backup = fs::read(project.path("kept/all.age")).unwrap();
    assert!(backup.starts_with(b"age-encryption.org/v1"));
    assert_eq!(
        project.path("kept/all.age").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    cluster.etcdctl("h1", "put key lost");
    let (old, revision) =
        (header(&cluster, "h1", "cluster_id"), header(&cluster, "h1", "revision"));

    let source = r#""source": "kept/all.age""#;
    let process = cluster.process("h2");
    restore(&cluster, &["apply"], source)
        .assert_exit(1)
        .assert_says(&format!("replace: '{old:x}'"));
    project.write_bytes("cut.age", &backup[..backup.len() - 1]);
    let damaged = format!(r#""source": "cut.age", "replace": "{old:x}""#);
    restore(&cluster, &["apply"], &damaged).assert_exit(1).assert_says("damaged or cut short");
    assert_eq!((cluster.process("h2"), value(&cluster, "h2")), (process, "lost".into()));

    // h1 is wiped, h2 has damaged data, and h3 is away and out of the pillar.
    lab.sh("h1", "systemctl disable --now etcd; rm -r /var/lib/etcd /etc/etcd /etc/kubernetes /etc/systemd/system/etcd.service");
    lab.sh("h2", &format!("systemctl stop etcd; rm {DATA}/member/wal/*.wal"));
    lab.write(
        "h2",
        "/etc/systemd/system/kube-apiserver.service",
        "[Service]\nExecStart=sleep inf\n",
    );
    let own_key = lab.sh("h2", "systemctl start kube-apiserver; cat /etc/etcd/pki/authority.key");
    members(&cluster, "h1, h2");
    let two = ["--target", "h[12]"];
    restore(&cluster, &["plan", "-o", "plan", two[0], two[1]], source).assert_exit(2);
    cluster.apply_plan().assert_exit(0).assert_never_says("hush").assert_never_says("PRIVATE KEY");
    let leaks = crate::support::Invocation::new("grep").args(["-rlE", "hush|PRIVATE KEY"]);
    leaks.args([project.path("plan"), project.path("records")]).run().assert_exit(1);
    assert_eq!(lab.sh("h2", "systemctl is-active kube-apiserver || :"), "inactive");
    assert_eq!(lab.sh("h2", "cat /etc/etcd/pki/authority.key"), own_key);
    assert!(lab.exists("h2", &format!("{DATA}/before-restore-1/snap/db")));
    assert_eq!(
        lab.sh("h1", &format!("cd {KUBERNETES}; cat sa.key; stat -c %a sa.key")),
        "hush-sa.key\n600"
    );
    restore(&cluster, &["plan", two[0], two[1]], source).assert_exit(0);

    cluster.highstate().assert_exit(0);
    assert_eq!(
        (value(&cluster, "h2"), cluster.members("h1")),
        ("saved".into(), vec!["h1".into(), "h2".into()])
    );
    assert_eq!(header(&cluster, "h2", "revision"), revision - 1 + BUMP);
    let stale = format!("{} watch key --rev {revision} 2>&1 || :", cluster.etcdctl_line());
    assert!(lab.sh("h2", &format!("timeout 20 {stale}")).contains("has been compacted"));
    cluster.etcdctl("h1", "put key newer");

    // h3 comes back with its old data. It is refused, until the same restore sets that aside.
    members(&cluster, "h1, h2, h3");
    cluster.highstate().assert_exit(1).assert_comment("h3", "etcd-prepared", "foreign data folder");
    let leftover = format!(r#"{source}, "replace": "{old:x}""#);
    let again = restore(&cluster, &["apply"], &leftover);
    again.assert_exit(0).assert_changed("h1", &[]).assert_changed("h2", &[]);
    again.assert_changed("h3", &["kubernetes-restored"]);
    cluster.highstate().assert_exit(0);
    assert_eq!(value(&cluster, "h3"), "newer");
    assert_eq!(header(&cluster, "h3", "revision"), revision + BUMP);
}

#[test]
fn snapshots_and_released_backups_restore_and_old_members_do_not_outvote_them() {
    let Some(cluster) = Cluster::new(3, Version::Installed, false) else { return };
    let Cluster { lab, project, .. } = &cluster;
    let apply = |settings: &str| {
        let pillar = format!(r#"{{"restore": {{{settings}}}}}"#);
        let command = cluster.command(&["apply", "etcd.restore", "-t", "h1", "--pillar", &pillar]);
        command.env("SALTMARSH_IDENTITY", repository("tests/formats/secret-1.identity")).run()
    };
    let start = || drop(cluster.command(&["apply", "etcd", "-t", "h1"]).run().assert_exit(0));
    cluster.pillar("members: [h2, h3]").highstate().assert_exit(0);

    let sample = repository("tests/formats/etcd-backup-1.tar.age");
    cluster.pillar("members: [h1]");
    apply(&format!(r#""source": "{}""#, sample.display())).assert_exit(0);
    start();
    assert_eq!(
        (value(&cluster, "h1"), lab.sh("h1", "cat /etc/sample/key")),
        ("sample".into(), "kept".into())
    );
    cluster.pillar("members: [h1, h2, h3]");
    let outvoted = cluster.command(&["plan", "highstate"]).run();
    outvoted.assert_failed("h1", &[]).assert_comment("h2", "etcd-prepared", "foreign data folder");

    // Enough keys for a tree of several levels, and for a file that is read in pieces.
    cluster.pillar("members: [h1]");
    lab.sh("h1", "etcdctl put key plain; for n in {1..40}; do yes | head -c 250000 | etcdctl put big$n; done");
    cluster.etcdctl("h1", "compact 1000000005");
    cluster.one("apply", "h1", "etcd.snapshot: [name: /root/etcd.db]").assert_exit(0);
    let revision = header(&cluster, "h1", "revision");
    cluster.etcdctl("h1", "put key lost");
    let source = r#""source": "/root/etcd.db", "on_controller": false"#;
    let replace =
        || format!(r#"{source}, "replace": "{:x}""#, header(&cluster, "h1", "cluster_id"));
    apply(&replace()).assert_exit(0);
    start();
    assert_eq!(
        (value(&cluster, "h1"), header(&cluster, "h1", "revision")),
        ("plain".into(), revision + BUMP)
    );

    // A leftover state does not take a cluster that is merely stopped for a lost one.
    let replace = replace();
    lab.sh("h1", "etcdctl put key newer; systemctl stop etcd");
    apply(source).assert_exit(1).assert_says("was restored already");
    apply(&replace).assert_exit(0);
    start();
    assert_eq!(
        (value(&cluster, "h1"), header(&cluster, "h1", "revision")),
        ("plain".into(), revision + 2 * BUMP)
    );
    assert_eq!(lab.sh("h1", &format!("ls {DATA}")), "before-restore-1\nbefore-restore-2\nmember");

    lab.sh("h1", "printf x | dd of=/root/etcd.db bs=1 seek=50000 conv=notrunc");
    apply(source).assert_exit(1).assert_says("its digest is wrong");
    project.write("junk", "junk");
    apply(r#""source": "junk""#).assert_exit(1).assert_says("neither a backup nor a snapshot");

    // An admin can open a backup without saltmarsh.
    lab.stock(&["age"]);
    let key =
        lab.sh("h1", "apt-get install -y age >&2; age-keygen -o /root/id; age-keygen -y /root/id");
    let state = format!(
        "etcd.backed_up: [name: /root/b.age, files: [/etc/sample/key], recipients: [{key}]]"
    );
    cluster.one("apply", "h1", &state).assert_exit(0).assert_changed("h1", &["it"]);
    cluster.one("plan", "h1", &state).assert_exit(0);
    let opened = "cd /root; age -d -i id b.age | tar -x; etcdctl snapshot status snapshot.db >&2; cat files/etc/sample/key";
    assert_eq!(lab.sh("h1", opened), "kept");
}
