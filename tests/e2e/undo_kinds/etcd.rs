use super::{Bench, HOST};
use crate::support::{Lab, wait_until};

#[test]
fn keys_get_their_old_values_again() {
    let survey = "etcdctl get --prefix /; cat /srv/file";
    let Some(bench) = Bench::new(Lab::with_systemd(1), survey) else { return };
    bench.sh("systemd-run etcd --data-dir /srv/etcd");
    wait_until("etcd answers", || {
        bench.lab.try_sh(HOST, "etcdctl put /a SECRETa").status.success()
    });
    bench.sh("etcdctl put /old/1 SECRET1; etcdctl put /old/2 SECRET2");
    let sls = "
        /a: {etcd.key_present: [value: one]}
        again: {etcd.key_present: [name: /a, value: two]}
        /new: {etcd.key_present: [value: SECRETnew]}
        /old/: {etcd.key_absent: [prefix: true]}
        /srv/file: {file.managed: [contents: x]}
        ";
    bench
        .round_trip(sls)
        .1
        .assert_says("etcd key /old/2")
        .assert_never_says("cannot be taken back");

    let run = bench.apply(sls);
    bench.assert_conflict(&run, "etcdctl put /old/2 SECRETother", "etcd key /old/2");
    bench.sh("etcdctl del /old/2; etcdctl put /old/3 own");
    bench.undo(&[&run]).assert_exit(0);
    assert_eq!(
        bench.sh("etcdctl get --prefix / --print-value-only | xargs"),
        "SECRETa SECRET1 SECRET2 own"
    );

    bench.sh(r"printf '\377' | etcdctl put /bytes");
    let run = bench
        .apply("{/bytes: etcd.key_absent, /a: {etcd.key_present: [value: new, undoable: false]}}");
    bench
        .undo(&[&run])
        .assert_says("/bytes cannot be taken back")
        .assert_says("/a cannot be taken back");
    assert_eq!(bench.sh("etcdctl get /a --print-value-only"), "new");
}
