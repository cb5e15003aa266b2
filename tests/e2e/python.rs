//! The tree's own Python, beyond what the conformance cases compare with Salt.

use crate::support::Project;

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
