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
