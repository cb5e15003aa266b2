//! Grains, and the `salt[...]` functions that run on a host.

use serde_json::{Map, Value, json};

use crate::support::{Lab, Project};

#[test]
fn grains_and_functions_answer_as_salt_does() {
    let Some(lab) = Lab::with_systemd(1) else { return };
    lab.sh("h1", include_str!("recorded/prepare"));
    let project = Project::new();
    project.state("answers.sls", include_str!("recorded/answers.sls"));
    project.state("answers.jinja", include_str!("recorded/answers.jinja"));
    project.on(&lab, &["apply", "answers"]).run().assert_exit(0);

    let parse = |text: &str| serde_json::from_str::<Map<String, Value>>(text).unwrap();
    let salt = parse(include_str!("recorded/answers.json"));
    let ours = parse(&lab.read("h1", "/tmp/answers.json"));
    let differences: Vec<_> =
        (salt.iter().filter(|(question, it)| ours.get(*question) != Some(it)))
            .map(|(question, it)| {
                format!("{question}\n  Salt: {it}\n  ours: {}", json!(ours.get(question)))
            })
            .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    lab.assert_clean();
}

#[test]
fn facts_that_vary_by_machine_agree_with_the_hosts_tools() {
    let Some(lab) = Lab::up(1) else { return };
    lab.sh(
        "h1",
        "echo 'fd00::7 h1' >>/etc/hosts; sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf",
    );
    let table = [
        ("grains.cpuarch", "uname -m"),
        ("grains.osarch", "dpkg --print-architecture"),
        ("grains.kernelrelease", "uname -r"),
        ("grains.num_cpus", "grep -c ^processor /proc/cpuinfo"),
        ("grains.mem_total", "free -m | awk '/^Mem/ { print $2 }'"),
        ("grains.machine_id", "cat /etc/machine-id"),
        ("salt['mount.swaps']() | length", "tail -n +2 /proc/swaps | wc -l"),
        ("salt['dig.A']('h1') | join", "echo 10.77.0.1"),
        ("salt['dig.AAAA']('h1') | join", "echo fd00::7"),
        ("salt['dig.AAAA']('controller') | length", "echo 0"),
    ];
    let project = Project::new();
    project.state("facts", &table.map(|(fact, _)| format!("{{{{ {fact} }}}}\n")).concat());
    project
        .state("main.sls", "/tmp/facts: {file.managed: [source: salt://facts, template: jinja]}");
    project.on(&lab, &["apply", "main"]).run().assert_exit(0);
    assert_eq!(lab.sh("h1", "cat /tmp/facts"), lab.sh("h1", &table.map(|it| it.1).join("\n")));
}

#[test]
fn custom_grains_come_from_the_host_the_roster_and_the_command_line() {
    let Some(lab) = Lab::up(1) else { return };
    lab.write("h1", "/etc/salt/grains", "a: host\nb: host\nc: host\nos: Custom\n");
    let project = Project::new();
    project
        .write("roster", &lab.roster_entry("h1", "h1", "root", "grains: {b: roster, c: roster}"));
    let shown = project.on(&lab, &["show", "grains", "--grains", r#"{"c": "flag"}"#]).json().run();
    let grains = shown.assert_exit(0).json()["h1"].take();
    let found = ["a", "b", "c", "os", "os_family"].map(|name| &grains[name]);
    assert_eq!(json!(found), json!(["host", "roster", "flag", "Custom", "Debian"]));
}

#[test]
fn a_function_that_fails_is_a_compile_error_at_its_line() {
    for (call, cause) in [
        ("salt['cmd.run']('no-such-program')", "no-such-program"),
        ("salt['cmd.run']('sleep 600', timeout=0.2)", "timed out"),
        ("salt['cmd.run']('true', cdw='/')", "did you mean `cwd`?"),
        ("salt['file.read']('$ROOT/absent')", "does not exist"),
    ] {
        let project = Project::new();
        project.state("main.sls", &format!("# first line\n{{% set x = {call} %}}"));
        let run = project.local(&["apply", "main"]).run();
        run.assert_exit(3).assert_says("main.sls:2").assert_says(cause);
    }
}
