use crate::support::{Lab, Project, wait_until};

fn peak_megabytes(status: &str) -> u64 {
    let peaks = status.lines().filter_map(|line| line.split_once("VmHWM:"));
    peaks
        .map(|(_, peak)| peak.trim().trim_end_matches(" kB").parse::<u64>().unwrap())
        .max()
        .unwrap()
        / 1024
}

#[test]
fn a_command_that_prints_a_gigabyte_leaves_memory_bounded() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.state(
        "main.sls",
        "
        flood:
          cmd.run:
            - name: echo first; yes | head -c 1G; grep VmHWM /proc/$PPID/status >/keeper; echo last
        hold:
          cmd.run:
            - name: touch /started; until test -e /go; do sleep 0.05; done
    ",
    );
    let running = project.on(&lab, &["apply", "main"]).json().spawn();
    running.wait_for_output("h1: flood: changed");
    wait_until("the next state has started", || lab.exists("h1", "/started"));
    let on_host = lab.sh(
        "h1",
        "cat /keeper; for pid in $(pgrep -f 'saltmarsh[-]runner'); do cat /proc/$pid/status; done",
    );
    let on_controller = std::fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap();
    assert!(
        peak_megabytes(&on_host) < 50 && peak_megabytes(&on_controller) < 100,
        "{on_host}{on_controller}"
    );

    lab.sh("h1", "touch /go");
    let flood = running.wait().assert_exit(0).state("h1", "flood");
    let stdout = flood["changes"]["stdout"].as_str().unwrap();
    assert!(
        stdout.starts_with("first\n")
            && stdout.ends_with("last")
            && stdout.contains("bytes left out")
    );
    lab.assert_clean();
}

#[test]
fn a_full_disk_leaves_the_old_file_whole_and_owes_no_restart() {
    let Some(lab) = Lab::up(1) else { return };
    lab.sh("h1", "mkdir /small; mount -t tmpfs -o size=1m tmpfs /small; echo old >/small/config");
    let project = Project::new();
    project.write_bytes("states/large", &vec![b'x'; 3 << 20]).state(
        "main.sls",
        "
        /small/config:
          file.managed: [{source: salt://large}]
        restart:
          cmd.wait: [{name: 'true'}, {watch: [/small/config]}]
    ",
    );
    project.on(&lab, &["apply", "main"]).json().run().assert_exit(1).assert_comment(
        "h1",
        "/small/config",
        "No space left",
    );
    assert_eq!(lab.sh("h1", "cat /small/config; ls -A /small"), "old\nconfig");
    assert!(!lab.exists("h1", "/var/lib/saltmarsh/journal"));
    lab.assert_clean();
}
