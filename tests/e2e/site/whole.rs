//! One site, applied by us and by Salt itself.

use std::fs;

use crate::support::{Invocation, Lab, Project, repository, run_downloading};

/// Each file's path and text.
fn site() -> impl Iterator<Item = (&'static str, &'static str)> {
    let files = include_str!("whole.txt").trim_end().split("\n--- ").skip(1);
    files.map(|file| file.split_once('\n').unwrap())
}

const DATABASE: &str =
    r"PGPASSWORD=s3cret-shop psql -At -h 127.0.0.1 -U shop shop -c '\du' -c '\l' -c '\dn'";

fn files(lab: &Lab, host: &str, id: &str) -> String {
    lab.sh(
        host,
        &format!("cd /srv/out/{id} && find . -printf '%p %m %u\n' | sort && grep -r . | sort"),
    )
}

fn install_salt(lab: &Lab) {
    let tool = || Invocation::new(repository("tests/lab/salt"));
    let (archive, packages) =
        (run_downloading(tool()).stdout, tool().args(["--packages"]).run().stdout);
    lab.stock(&Vec::from_iter(packages.split_whitespace()));
    let script = format!("tar -xC / && apt-get install -qq -y --no-install-recommends {packages}");
    for host in lab.hosts() {
        let install = lab.exec(host, &["sh", "-ec", &script]);
        run_downloading(install.stdin(fs::read(archive.trim_end()).unwrap()));
    }
}

#[test]
fn a_site_moves_in_and_leaves_what_salt_leaves() {
    let Some(lab) = Lab::with_systemd(3) else { return };
    lab.stock(&["postgresql"]);
    install_salt(&lab);
    let project = Project::new();
    let here = project.path("").display().to_string();
    for (path, text) in site() {
        let text = format!("{}\n", text.replace("HERE/", &here));
        project.write_bytes(path, text.as_bytes());
        lab.sh("h3", &format!("mkdir -p $(dirname {here}{path})"));
        lab.write("h3", &format!("{here}{path}"), &text);
    }
    let roster =
        [("db1", "h1"), ("web1", "h2")].map(|(id, host)| lab.roster_entry(id, host, "root", ""));
    project.write_bytes("etc/roster", roster.concat().as_bytes());

    project.saltmarsh(&["init", "--from-salt", "etc"]).run().assert_exit(0);
    let run = |arguments: &[&str]| lab.on_controller(project.saltmarsh(arguments)).json().run();
    run(&["check", "highstate"]).assert_exit(3).assert_says("file.decode");
    let plan = run(&["plan", "highstate", "--salt-fallback", "-o", "saved"]);
    plan.assert_exit(2).assert_failed("db1", &[]).assert_failed("web1", &[]);
    assert!(!lab.exists("h1", "/srv/out"));
    run(&["apply", "--plan", "saved"]).assert_exit(0).assert_never_says("s3cret-shop");
    run(&["plan", "highstate", "--salt-fallback"]).assert_exit(0);

    lab.sh("h3", &format!("cp {here}etc/master {here}etc/minion"));
    for id in ["db1", "web1"] {
        let salt =
            format!("salt-call --local --config-dir {here}etc --id {id} --retcode-passthrough");
        let script = format!("{salt} saltutil.sync_all && {salt} state.highstate");
        run_downloading(lab.exec("h3", &["sh", "-ec", &script]));
    }
    assert_eq!(files(&lab, "h1", "db1"), files(&lab, "h3", "db1"));
    assert_eq!(files(&lab, "h2", "web1"), files(&lab, "h3", "web1"));
    assert_eq!(lab.sh("h1", DATABASE), lab.sh("h3", DATABASE));
    assert_eq!(lab.read("h2", "/srv/out/web1/b"), "prod 8001 worker-gold-rack-of-web1\n");
}
