//! The tree's own Python, beyond what the conformance cases compare with Salt.

use crate::support::{Project, local_hosts};

const STATE: &str = r#"
import os, time

def made(name, text):
    if os.path.exists(name):
        return {"name": name, "result": True, "changes": {}, "comment": ""}
    if not __opts__["test"]:
        with open(name, "w") as file:
            file.write(text)
    return {"name": name, "result": None if __opts__["test"] else True, "changes": {"text": text}, "comment": ""}

def stuck(name):
    time.sleep(600)

def broken(name):
    print("noise on standard output")
    return 1 / 0

def dies(name):
    os._exit(3)
"#;

fn project() -> Project {
    let project = Project::new();
    project.write("states/_states/own.py", STATE.trim_start());
    project
}

#[test]
fn a_state_that_hangs_raises_or_dies_fails_alone() {
    let project = project();
    project.state(
        "main.sls",
        "
        stuck: {own.stuck: [timeout: 1]}
        broken: own.broken
        dies: own.dies
        $ROOT/after: {own.made: [text: done]}
        ",
    );
    let run = project.local(&["apply", "main"]).json().run();
    run.assert_exit(1).assert_failed("local", &["stuck", "broken", "dies"]);
    run.assert_comment("local", "broken", "_states/own.py").assert_comment(
        "local",
        "broken",
        "ZeroDivisionError",
    );
    assert_eq!(project.read("root/after"), "done");
}

#[test]
fn a_plan_marks_the_state_and_is_stale_once_its_code_changes() {
    let project = project();
    project.state("main.sls", "$ROOT/made: {own.made: [text: one]}");
    let plan = || project.local(&["plan", "main", "-o", "saved"]).run();
    let apply = || project.saltmarsh(&["apply", "--plan", "saved"]).run();
    plan().assert_exit(2).assert_says("test=True");
    project.write(
        "states/_states/own.py",
        &STATE.trim_start().replace("write(text)", "write('other')"),
    );
    apply().assert_exit(5);
    assert!(!project.path("root/made").exists());
    plan().assert_exit(2);
    apply().assert_exit(0);
    assert_eq!(project.read("root/made"), "other");
}

#[test]
fn a_module_that_cannot_load_says_why() {
    let project = Project::new();
    project
        .write("states/_modules/needy.py", "import no_such_package\n\ndef get():\n    return 1\n");
    project.state("main.sls", "shown: {test.nop: [name: \"{{ salt['needy.get']() }}\"]}");
    project.local(&["apply", "main"]).run().assert_exit(3).assert_says("no_such_package");
}

#[test]
fn check_lists_what_needs_salt_and_a_host_without_it_says_so() {
    let project = Project::new();
    project.state("main.sls", "queue: rabbitmq_vhost.present");
    project.local(&["check", "main"]).run().assert_exit(3);
    let check = project.local(&["check", "main", "--salt-fallback"]).json().run();
    assert_eq!(
        check.assert_exit(0).json()["migration"]["needs_salt"]["rabbitmq_vhost.present"][0],
        "local"
    );
    let apply = project.local(&["apply", "main", "--salt-fallback"]).env("PATH", "/usr/bin:/bin");
    apply.json().run().assert_exit(1).assert_comment("local", "queue", "salt-call");
}

#[test]
fn python_on_one_host_reaches_no_other() {
    let project = local_hosts(&["a", "b"]);
    project.write("root/private", "of b").write(
        "states/_states/own.py",
        r#"
        def called(name, arguments, keywords):
            __salt__[name](*arguments, **keywords)
            return {"name": name, "result": True, "changes": {}, "comment": ""}

        def managed(name, keywords):
            return __states__["file.managed"](name, **keywords)
        "#,
    );
    project.write(
        "states/_modules/own.py",
        "def call(*words):\n    return __salt__['saltutil.cmd'](*words)\n",
    );
    project.state(
        "main.sls",
        r#"
        {% raw %}
        command: {own.called: [name: saltutil.cmd, arguments: [b, cmd.run, [touch $ROOT/ran]], keywords: {}]}
        pillar: {own.called: [name: saltutil.runner, arguments: [cache.pillar, [b]], keywords: {}]}
        rendered:
          own.called:
            - name: slsutil.renderer
            - arguments: []
            - keywords: {string: "a: {{ salt.saltutil.cmd('b', 'cmd.run', ['touch $ROOT/ran']) | json }}"}
        source: {own.managed: [name: $ROOT/copy, keywords: {source: 'host://b$ROOT/private'}]}
        template:
          own.managed:
            - name: $ROOT/copy
            - keywords: {template: jinja, contents: "{{ salt.saltutil.cmd('b', 'cmd.run', ['touch $ROOT/ran']) }}"}
        own: {own.called: [name: cmd.run, arguments: ['true'], keywords: {}]}
        {% endraw %}
        "#,
    );
    let run = project.with_roots(&["apply", "main", "-t", "a"]).json().run();
    let refused = ["command", "pillar", "rendered", "source", "template"];
    run.assert_exit(1).assert_failed("a", &refused);
    for id in refused {
        run.assert_comment("a", id, "reaches beyond that host");
    }
    project.state("main.sls", "# {{ salt['own.call']('b', 'cmd.run', ['touch $ROOT/ran']) }}");
    let run = project.with_roots(&["plan", "main", "-t", "a"]).run();
    run.assert_exit(3).assert_says("reaches beyond that host");
    assert!(!project.path("root/ran").exists() && !project.path("root/copy").exists());
}
