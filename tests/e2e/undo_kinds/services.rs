use super::Bench;
use crate::support::Lab;

#[test]
fn a_new_service_is_stopped_and_forgotten_and_an_old_one_comes_back() {
    let survey = "systemctl show -p LoadState,ActiveState,UnitFileState,NeedDaemonReload new old";
    let Some(bench) = Bench::new(Lab::with_systemd(1), survey) else { return };
    bench.sh(r"
        printf '[Service]\nExecStart=sleep 999\n[Install]\nWantedBy=multi-user.target\n' > /srv/unit
        cp /srv/unit /usr/lib/systemd/system/old.service; systemctl enable --now old
    ");
    // The listener restarts it in the run. In the undo, that must not start it again.
    let sls = "
        /etc/systemd/system/new.service: {file.managed: [source: /srv/unit]}
        /srv/new.conf: {file.managed: [contents: x]}
        new: {service.running: [enable: true, listen: [file: /srv/new.conf]]}
        old.service: {service.dead: [enable: false]}
        masked: {service.masked: [name: old]}
        ";
    bench.round_trip(sls);
    let run = bench.apply("old: {service.disabled: []}");
    bench.assert_conflict(&run, "systemctl mask old", "whether service old starts at boot");
}
