//! `source: host://`.

use crate::support::{Invocation, Lab, Project, local_hosts};

#[test]
fn a_private_file_made_in_this_run_reaches_another_host_unseen() {
    let Some(lab) = Lab::up(2) else { return };
    let project = Project::new();
    project.state(
        "main.sls",
        "
        {% if grains.id == 'h1' %}
        token:
          cmd.run:
            - name: umask 077; seq 1000000 | tr 0-9 q-z >/root/token
            - creates: /root/token
        {% else %}
        copy:
          file.managed:
            - name: /root/copy
            - source: host://h1/root/token
            - require: [{cmd: token, hosts: h1}]
        {% endif %}
        ",
    );
    let plan = project.on(&lab, &["plan", "main", "-o", "plan.json"]).run();
    plan.assert_exit(2).assert_says("known after");
    lab.on_controller(project.saltmarsh(&["apply", "--plan", "plan.json"])).run().assert_exit(0);
    assert_eq!(lab.sh("h1", "sha256sum </root/token"), lab.sh("h2", "sha256sum </root/copy"));
    project.on(&lab, &["plan", "main"]).run().assert_exit(0);

    lab.sh("h1", "echo swordfish >/root/token");
    lab.sh("h2", "rm /root/copy");
    project.on(&lab, &["plan", "main"]).run().assert_exit(2).assert_never_says("swordfish");
    let shown = project.on(&lab, &["show", "file", "copy", "main", "--target", "h2"]).run();
    shown.assert_exit(3).assert_says("hidden").assert_never_says("swordfish");
    lab.sh("h2", "echo marlin >/root/copy");
    for command in [&["plan", "main", "-o", "plan.json"][..], &["apply", "main"]] {
        let run = project.on(&lab, command).run();
        run.assert_says("hidden").assert_never_says("swordfish").assert_never_says("marlin");
    }
    assert_eq!(lab.read("h2", "/root/copy"), "swordfish\n");
    let stored =
        Invocation::new("grep").args(["-rl", "swordfish", "."]).in_folder(&project.path(""));
    stored.run().assert_exit(1);
    lab.assert_clean();
}

#[test]
fn a_public_file_is_shown_and_a_changed_one_makes_its_plan_stale() {
    let Some(lab) = Lab::up(2) else { return };
    let project = Project::new();
    project.state("main.sls", "/root/copy:\n  file.managed: [{source: 'host://h1/etc/notice'}]\n");
    lab.sh("h1", "echo public >/etc/notice; chmod 644 /etc/notice");
    lab.sh("h2", "echo old >/root/copy");
    let plan = project.on(&lab, &["plan", "main", "--target", "h2", "-o", "plan.json"]).run();
    plan.assert_exit(2).assert_says("+public");
    lab.sh("h1", "echo unreviewed >/etc/notice");
    lab.on_controller(project.saltmarsh(&["apply", "--plan", "plan.json"])).run().assert_exit(5);
    assert_eq!(lab.read("h2", "/root/copy"), "old\n");
}

#[test]
fn a_missing_file_a_folder_and_an_unknown_host_fail_by_name() {
    let project = local_hosts(&["a", "b"]);
    for (source, said) in
        [("a$ROOT/nothing", "nothing"), ("a$ROOT", "file"), ("aa/etc/hostname", "aa")]
    {
        project.state(
            "main.sls",
            &format!(
                "copy:\n  file.managed: [{{name: $ROOT/copy}}, {{source: 'host://{source}'}}]\n"
            ),
        );
        for command in ["plan", "apply"] {
            let run = project.with_roots(&[command, "main", "--target", "b"]).json().run();
            run.assert_exit(1).assert_comment("b", "copy", said);
        }
        assert!(!project.path("root/copy").exists());
    }
}
