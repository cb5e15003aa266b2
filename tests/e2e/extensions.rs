//! Custom states and template functions: programs in `_states` and `_modules`.

use std::fs;
use std::os::unix::fs::FileTypeExt;

use serde_json::{Value, json};

use crate::support::{Invocation, Lab, Project, repository};

/// Logs each request, and has changes while `$ROOT/pending` holds any or a watch fires.
const RECORDER: &str = r#"
    #!/bin/sh
    cat >>$ROOT/requests
    case $SALTMARSH_OPERATION.$SALTMARSH_WATCHED_CHANGE in
      observe.true) echo '{"changes": {"reloaded": true}}' ;;
      observe.false) echo "{\"changes\": {$(cat $ROOT/pending)}}" ;;
      apply.*) : >$ROOT/pending; echo '{"comment": "done"}' ;;
    esac
"#;

fn with_example() -> Project {
    let (project, example) = (Project::new(), repository("formulas/examples/extensions/states"));
    Invocation::new("cp").args(["-a".into(), example, project.path("")]).run().assert_exit(0);
    project
}

#[test]
fn the_examples_in_shell_and_python_plan_apply_and_converge() {
    let project = with_example();
    project.common_pillar("spool: {folder: $ROOT/spool}");
    let run = |verb| project.local(&[verb, "spool"]).json().run();
    project.local(&["check", "spool"]).run().assert_exit(0).assert_never_says("not supported");
    run("plan").assert_exit(2).assert_changed("local", &["settings", "queue"]);
    assert!(!project.path("root/spool").exists());
    run("apply").assert_exit(0).assert_changed("local", &["settings", "queue"]);
    assert!(fs::metadata(project.path("root/spool/queue")).unwrap().file_type().is_fifo());
    let limit = project.read("root/spool/spool.conf").replace("limit_mib =", "");
    assert!(limit.trim().parse::<u64>().unwrap() > 0);
    run("apply").assert_exit(0).assert_changed("local", &[]);
}

#[test]
fn extensions_run_on_a_host_whose_tmp_is_noexec() {
    let Some(lab) = Lab::up(1) else { return };
    lab.sh("h1", "mount -t tmpfs -o noexec tmpfs /tmp");
    with_example().on(&lab, &["apply", "spool"]).run().assert_exit(0);
    lab.sh("h1", "test -p /var/spool/example/queue");
    lab.assert_clean();
}

#[test]
fn a_custom_state_gets_its_arguments_watches_and_saved_plans() {
    let project = Project::new();
    project.write_executable("states/_states/app", RECORDER).write("root/pending", r#""a": 1"#);
    project.state("main.sls", "one: {app.tuned: [sizes: [1, 2], timeout: 30]}");
    project.local(&["plan", "main", "-o", "saved"]).run().assert_exit(2);
    let request: Value = serde_json::from_str(&project.read("root/requests")).unwrap();
    let arguments = json!({"name": "one", "sizes": [1, 2]});
    assert_eq!(
        request,
        json!({"protocol": 1, "operation": "observe", "function": "tuned", "watched_change": false, "arguments": arguments})
    );

    let apply_saved = || project.saltmarsh(&["apply", "--plan", "saved"]).json().run();
    project.write("root/pending", r#""a": 2"#);
    apply_saved().assert_exit(5);
    assert!(!project.read("root/requests").contains("apply"));
    project.write("root/pending", r#""a": 1"#);
    apply_saved().assert_exit(0).assert_comment("local", "one", "done");

    project.state(
        "main.sls",
        "
        conf: {file.managed: [name: $ROOT/conf, contents: new]}
        one: {app.tuned: [watch: [file: conf]]}
    ",
    );
    let apply = || project.local(&["apply", "main"]).json().run();
    assert_eq!(apply().state("local", "one")["changes"], json!({"reloaded": true}));
    apply().assert_exit(0).assert_changed("local", &[]);
}

#[test]
fn a_faulty_extension_fails_with_its_cause_and_built_in_names_win() {
    let project = with_example();
    project.write_executable(
        "states/_states/test.sh",
        r#"
        #!/bin/sh
        case $SALTMARSH_FUNCTION in
          chatty) echo hello ;;
          misspelt) echo '{"change": {}}' ;;
          slow) sleep 600 ;;
          *) echo 'no luck' >&2; exit 3 ;;
        esac
    "#,
    );
    project.state(
        "main.sls",
        "
        built-in: test.nop
        chatty: test.chatty
        misspelt: test.misspelt
        crash: test.crash
        slow: {test.slow: [timeout: 1]}
        function: fifo.presnt
        argument: {fifo.present: [name: $ROOT/pipe, colour: red]}
    ",
    );
    let run = project.local(&["apply", "main"]).json().run();
    assert_eq!(run.assert_exit(1).state("local", "built-in")["result"], true);
    for (id, cause) in [
        ("chatty", "it printed `hello`"),
        ("misspelt", "unknown field `change`"),
        ("crash", "_states/test.sh exited with status 3: no luck"),
        ("slow", "timed out after 1s"),
        ("function", "there is no function presnt"),
        ("argument", "there is no argument colour"),
    ] {
        run.assert_comment("local", id, cause);
    }
    project.state("main.sls", "{{ salt['disk.size']('/', unti='B') }}");
    project.local(&["apply", "main"]).run().assert_exit(3).assert_says("argument 'unti'");
}
