use crate::support::{Lab, Project};

#[test]
fn a_guard_runs_as_whoever_runs_its_states_commands() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.state(
        "main.sls",
        r#"
        {% macro note(name) %}'echo {{ name }} $(id -un) $(id -gn) $(umask) $PWD $A >>/tmp/guards; false'{% endmacro %}
        /tmp/guards: {file.managed: [mode: 666]}
        {% for spelling in ['user', 'runas'] %}
        {{ spelling }}:
          cmd.run:
            - {{ spelling }}: nobody
            - group: daemon
            - umask: '077'
            - cwd: /usr
            - env: {A: b}
            - onlyif: {{ note(spelling) }}
        {% endfor %}
        pip: {pip.installed: [user: nobody, umask: '027', onlyif: {{ note('pip') }}]}
        git: {git.cloned: [target: /tmp/git, user: nobody, umask: '027', onlyif: {{ note('git') }}]}
        /tmp/owned: {file.managed: [user: nobody, group: daemon, umask: '027', onlyif: {{ note('file') }}]}
        module:
          module.run: [name: cmd.run, cmd: id -un, runas: nobody, unless: 'false']
    "#,
    );
    let run = project.on(&lab, &["apply", "main"]).json().run();
    assert_eq!(run.assert_exit(0).state("h1", "module")["changes"]["ret"], "nobody");
    let expected = [
        "user nobody daemon 0077 /usr b",
        "runas nobody daemon 0077 /usr b",
        "pip nobody nogroup 0027 /",
        "git nobody nogroup 0027 /",
        "file root root 0027 /root",
    ];
    assert_eq!(Vec::from_iter(lab.read("h1", "/tmp/guards").lines()), expected);
}

#[test]
fn an_unless_that_cannot_start_fails_its_state_and_an_onlyif_skips_it() {
    for (context, cause) in [
        ("runas: no-such-user", "no user"),
        ("cwd: $ROOT/none", "no folder"),
        ("shell: $ROOT", "cannot run"),
    ] {
        let project = Project::new();
        let state = |guard| {
            format!("{guard}: {{file.touch: [name: $ROOT/ran, {context}, {guard}: 'true']}}\n")
        };
        project.state("main.sls", &(state("unless") + &state("onlyif")));
        for command in ["plan", "apply"] {
            let run = project.local(&[command, "main"]).json().run();
            run.assert_exit(1).assert_failed("local", &["unless"]).assert_changed("local", &[]);
            for guard in ["unless", "onlyif"] {
                run.assert_comment("local", guard, &format!("{guard} cannot be started"));
                run.assert_comment("local", guard, cause);
            }
        }
    }
}

#[test]
fn a_plan_waits_for_the_state_that_brings_a_guards_folder() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        folder: {file.directory: [name: $ROOT/app]}
        unrelated: {file.touch: [name: $ROOT/other]}
        build: {cmd.run: [name: touch built, cwd: $ROOT/app, unless: test -e built]}
        ",
    );
    let plan = project.local(&["plan", "main", "-o", "plan"]).json().run();
    assert_eq!(plan.assert_exit(2).state("local", "build")["caveat"], "known after folder");
    project.saltmarsh(&["apply", "--plan", "plan"]).run().assert_exit(0);
    assert!(project.path("root/app/built").exists());
}
