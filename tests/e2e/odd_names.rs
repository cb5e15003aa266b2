//! Names, paths, host ids and pillar values stay data, whatever they hold.

use serde_json::json;

use crate::support::{Lab, Project};

const NAMES: [&str; 7] = [
    "two words",
    "it's \"quoted\"",
    "$(cd; touch ran)",
    "`cd; touch ran`",
    "x; cd; touch ran",
    "line\ncd\ntouch ran",
    "-rf",
];

#[track_caller]
fn assert_nothing_ran(lab: &Lab) {
    assert_eq!(lab.sh("h1", "find /root /home -name ran"), "");
}

#[test]
fn paths_and_pillar_values_stay_data() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.common_pillar(&json!({"names": NAMES}).to_string()).state(
        "main.sls",
        r#"
        {% for name in pillar.names %}
        {% set folder = '/srv/' ~ name %}
        {{ name | json }}:
          file.managed:
            - name: {{ (folder ~ '/' ~ name) | json }}
            - contents: {{ name | json }}
            - makedirs: true
            - check_cmd: test -s
          cmd.run:
            - name: printf %s "$VALUE" >value
            - cwd: {{ folder | json }}
            - env: {VALUE: {{ name | json }}}
            - creates: {{ (folder ~ '/value') | json }}
            - runas: root
        link-{{ loop.index }}:
          file.symlink:
            - name: {{ (folder ~ '/link') | json }}
            - target: {{ name | json }}
        {% endfor %}
    "#,
    );
    let apply = project.on(&lab, &["apply", "main"]).json();
    apply.run().assert_exit(0);
    apply.run().assert_exit(0).assert_changed("h1", &[]);
    for name in NAMES {
        assert_eq!(lab.read("h1", &format!("/srv/{name}/link")), format!("{name}\n"));
        assert_eq!(lab.read("h1", &format!("/srv/{name}/value")), name);
    }
    assert_nothing_ran(&lab);
}

#[test]
fn account_package_and_service_names_are_no_commands_or_options() {
    let Some(lab) = Lab::with_systemd(1) else { return };
    let project = Project::new();
    let names =
        ["$(cd; touch ran)", "x; cd; touch ran", "line\ncd\ntouch ran", "--help", "--version"];
    project.common_pillar(&json!({"names": names}).to_string()).state("main.sls", "
        {% for name in pillar.names %}
        {{ name | json }}: {user.present: [], group.present: [], pkg.installed: [], service.running: []}
        {% endfor %}
        ann: {user.present: [fullname: '$(cd; touch ran) -o', home: /home/a n'n]}
    ");
    let run = project.on(&lab, &["apply", "main"]).json().run();
    let refused: Vec<_> = names.iter().flat_map(|name| [*name; 4]).collect();
    run.assert_exit(1).assert_failed("h1", &refused);
    let account = lab.sh("h1", "getent passwd ann");
    assert!(
        account.contains(":$(cd; touch ran) -o") && account.contains(":/home/a n'n:"),
        "{account}"
    );
    assert_nothing_ran(&lab);
}

#[test]
fn host_ids_and_roster_values_stay_data() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    let entry = |id: &str| {
        let folder = format!("sudo: true, thin_dir: {}", json!(format!("/opt/{id}")));
        lab.roster_entry(id, "h1", "admin", &folder)
    };
    project.write("roster", &NAMES.map(entry).concat());
    project.state("main.sls", "
        id: {file.managed: [name: {{ ('/srv/' ~ grains.id) | json }}, contents: {{ grains.id | json }}]}
    ");
    let run = project.on(&lab, &["apply", "main"]).json().run();
    for id in NAMES {
        run.assert_exit(0).assert_changed(id, &["id"]);
        assert_eq!(lab.read("h1", &format!("/srv/{id}")), format!("{id}\n"));
        assert!(lab.exists("h1", &format!("/opt/{id}")));
    }
    assert_nothing_ran(&lab);
    assert!(!project.path("home/ran").exists());
}

#[test]
fn an_address_is_no_option_for_ssh() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.write("roster", "a: '-oProxyCommand=touch $ROOT/ran'").state("main.sls", "a: test.nop");
    let run = project.on(&lab, &["apply", "main"]).run();
    assert!(matches!(run.status.code(), Some(3 | 4)), "{run}");
    assert!(!project.path("root/ran").exists());
}
