//! Inventories at work. The formats' details are tested in the fleet crate.

use std::path::Path;

use serde_json::json;

use crate::support::{Finished, Lab, Project, wait_until};

fn hosts_of(project: &Project, inventory: &str) -> Finished {
    project.saltmarsh(&["show", "hosts", "-i", inventory]).run()
}

#[test]
fn a_windows_roster_with_short_forms_reaches_its_hosts() {
    let Some(lab) = Lab::up(2) else { return };
    let project = Project::new();
    project.write("roster", "\u{feff}---\r\nbüro: admin@h1  \r\nh2:\r\n");
    project.state("main.sls", "who: {cmd.run: [name: 'echo $(whoami)@$(hostname)']}");
    let apply =
        project.on(&lab, &["apply", "main"]).args(["--ssh-config".into(), lab.path("ssh_config")]);
    let run = apply.json().run();
    assert_eq!(run.assert_exit(0).state("büro", "who")["changes"]["stdout"], "admin@h1");
    assert_eq!(run.state("h2", "who")["changes"]["stdout"], "root@h2");
}

#[test]
fn ansible_groups_are_targets_and_variables_reach_templates() {
    let Some(lab) = Lab::up(2) else { return };
    let project = Project::new();
    let (key, known_hosts) = (lab.path("key"), lab.path("known_hosts"));
    project.write(
        "roster",
        &format!(
            "
        [web]
        front ansible_host=10.77.0.1
        [db]
        h2
        [site:children]
        web
        [all:vars]
        ansible_user=admin
        ansible_become=true
        ansible_ssh_private_key_file={}
        ansible_ssh_common_args=-o UserKnownHostsFile={}
    ",
            key.display(),
            known_hosts.display()
        ),
    );
    project
        .write("group_vars/web.yml", "tier: front\ncolour: inventory")
        .common_pillar("colour: pillar");
    project.state(
        "main.sls",
        "/etc/tier: {file.managed: [contents: {{ pillar.tier }} {{ pillar.colour }}]}",
    );
    project.on(&lab, &["apply", "main", "-t", "site"]).run().assert_exit(0);
    assert_eq!(lab.read("h1", "/etc/tier"), "front pillar\n");
    assert!(!lab.exists("h2", "/etc/tier"));
}

#[test]
fn a_mistake_in_a_roster_is_shown_with_its_line() {
    let project = Project::new();
    project.write("roster", "web:\n  host: 127.0.0.1\n  prot: 22\n");
    hosts_of(&project, "roster").assert_exit(3).assert_says("roster:3").assert_says("`port`");
    hosts_of(&project, "absent").assert_exit(3).assert_says("cannot read absent");
}

#[test]
fn a_programs_variables_are_those_that_ansible_sees() {
    let samples = crate::support::repository("engine/fleet/tests/inventory/ansible_samples");
    let project = Project::new();
    let program = format!("#!/bin/sh\n'{}/hosts-program'", samples.display());
    project.write_executable("program", &program);
    std::os::unix::fs::symlink(samples.join("group_vars"), project.path("group_vars")).unwrap();
    project.write("host_vars/web1", "ansible_connection: local");

    let shown = project.with_roots(&["show", "pillar", "-i", "program", "-t", "web1"]).json().run();
    let recorded = std::fs::read(samples.join("recorded/hosts-program.json")).unwrap();
    let mut recorded: serde_json::Value = serde_json::from_slice(&recorded).unwrap();
    let mut expected = recorded["_meta"]["hostvars"]["web1"].take();
    expected["ansible_connection"] = json!("local");
    assert_eq!(shown.assert_exit(0).json(), json!({"web1": expected}));
}

#[test]
fn a_program_without_meta_is_asked_about_each_host() {
    let project = Project::new();
    project.write_executable(
        "program",
        r#"
        #!/bin/sh
        case $1 in
          --list) echo '{"web": ["one", "two"]}' ;;
          --host) echo "{\"ansible_connection\": \"local\", \"asked\": \"$2\"}" ;;
        esac
    "#,
    );
    let shown = project.with_roots(&["show", "pillar", "-i", "program"]).json().run();
    let pillar = shown.assert_exit(0).json();
    assert_eq!(json!([pillar["one"]["asked"], pillar["two"]["asked"]]), json!(["one", "two"]));
}

#[test]
fn only_a_program_is_run() {
    let project = Project::new();
    project.write_executable("roster", "#!jinja|yaml\nweb: 127.0.0.1");
    hosts_of(&project, "roster").assert_exit(0).assert_says("web");
    project.write("program", "#!/bin/sh\necho web");
    hosts_of(&project, "program").assert_exit(3).assert_says("chmod +x");
}

#[test]
fn a_program_that_fails_or_hangs_is_reported_and_ended() {
    let project = Project::new();
    project.write_executable("fails", "#!/bin/sh\necho '{}'; echo token expired >&2; exit 7");
    hosts_of(&project, "fails").assert_exit(3).assert_says("status 7: token expired");

    project.write_executable("hangs", "#!/bin/sh\nsleep 600 & echo $! >$ROOT/pid; wait");
    let show = project.saltmarsh(&["show", "hosts", "-i", "hangs"]);
    show.env("SALTMARSH_INVENTORY_TIMEOUT", "2s").run().assert_exit(3).assert_says("timed out");
    let child = Path::new("/proc").join(project.read("root/pid").trim());
    wait_until("the program's child is gone", || !child.exists());
}

#[test]
fn a_host_that_cannot_be_served_matters_only_when_it_is_targeted() {
    let project = Project::new();
    project.write("hosts", "[web]\nweb1\n[windows]\nwin1 ansible_connection=winrm");
    project.write("roster", "web: {host: 192.0.2.1, tty: true}\nwin1: {passwd: hunter2}");
    for (inventory, cause) in [("hosts", "winrm"), ("roster", "passwd")] {
        let show = project.saltmarsh(&["show", "hosts", "-i", inventory]);
        show.clone().args(["-t", "web"]).run().assert_exit(0).assert_never_says("win1");
        show.run().assert_exit(3).assert_says(cause);
    }
}

#[test]
fn a_variable_that_cannot_be_expanded_fails_only_where_it_is_used() {
    let project = crate::support::local_hosts(&["h"]);
    project.write("group_vars/all.yml", "a: x\nb: '{{ a }}y'\nc: '{{ ansible_distribution }}'");
    let apply = |contents: &str| {
        project.state("main.sls", &format!("$ROOT/f:\n  file.managed:\n    - {contents}\n"));
        project.with_roots(&["apply", "main", "-i", "roster"]).run()
    };
    apply("contents: {{ pillar.b }}").assert_exit(0);
    for used in [
        "contents: {{ pillar.c }}",
        "contents: {{ 1 if pillar.get('c') else 2 }}",
        "contents: {{ salt['pillar.get']('c:d', 'other') }}",
        "contents: {{ pillar | json }}",
        "contents_pillar: c",
    ] {
        let run = apply(used);
        assert!(!run.status.success() && run.says("group_vars/all.yml:3"), "{used}: {run}");
    }
    assert_eq!(project.read("root/f"), "xy\n");
}

#[test]
fn ansible_vault_needs_its_password_and_its_values_are_secrets() {
    let samples = crate::support::repository("engine/fleet/tests/inventory/ansible_samples");
    let project = Project::new();
    std::os::unix::fs::symlink(samples.join("expanded/group_vars"), project.path("group_vars"))
        .unwrap();
    let hosts = "[web]\nweb1 ip=a ansible_host=a\n[db]\ndb1 ip=b ansible_connection=local";
    project.write("hosts", hosts).write("wrong", "guess");
    project.write_executable("ask", "#!/bin/sh\necho open sesame");
    project.state("main.sls", "$ROOT/f: {file.managed: [contents_pillar: [pass, url]]}");
    let apply = project.with_roots(&["apply", "main", "-i", "hosts", "-t", "db"]);
    apply.run().assert_exit(3).assert_says("--vault-password-file");
    let wrong = apply.clone().args(["--vault-password-file", "wrong"]);
    wrong.run().assert_exit(3).assert_says("password is wrong");
    let run = apply.env("ANSIBLE_VAULT_PASSWORD_FILE", "ask").run();
    run.assert_exit(0).assert_never_says("hunter").assert_never_says("Tk9");
    assert_eq!(project.read("root/f"), "Zq7-hunter-two\nhttps://app:Tk9{{ text@example.org\n");
}
