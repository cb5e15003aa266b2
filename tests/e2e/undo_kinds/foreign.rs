use crate::support::Project;

const PLUG_IN: &str = r#"
def made(name):
    open(name + ".own", "w").close()
    __states__["file.managed"](name=name + ".nested", contents="x")
    return {"name": name, "result": True, "changes": {"made": name}, "comment": ""}

def idle(name):
    return {"name": name, "result": True, "changes": {}, "comment": ""}
"#;

const EXTENSION: &str = r#"
    #!/bin/sh
    [ "$SALTMARSH_OPERATION" = observe ] || touch "$SALTMARSH_ARG_name"
    echo '{"changes": {"made": true}}'
"#;

#[test]
fn what_happens_out_of_sight_is_named_and_nested_states_go_back() {
    let project = Project::new();
    project.write("states/_states/own.py", PLUG_IN.trim_start());
    project.write_executable("states/_states/program", EXTENSION);
    project.state(
        "main.sls",
        "
        python: {own.made: [name: $ROOT/python]}
        quiet: own.idle
        extension: {program.made: [name: $ROOT/extension]}
        $ROOT/ca.key: {x509.private_key_managed: [algo: ec]}
        network: {x509.certificate_managed: [name: $ROOT/ca.crt, signing_private_key: $ROOT/ca.key, CN: lab]}
        ",
    );
    project.local(&["apply", "main"]).run().assert_exit(0);
    let paths = ["python.own", "python.nested", "extension", "ca.crt"];
    let exist = || paths.map(|it| project.path("root").join(it).exists());
    assert_eq!(exist(), [true; 4]);
    (project.local(&["undo"]).run().assert_exit(0))
        .assert_says("python cannot be taken back: apply state own.made")
        .assert_says("extension cannot be taken back")
        .assert_never_says("quiet")
        .assert_never_says("network cannot");
    assert_eq!(exist(), [true, false, true, false]);
}
