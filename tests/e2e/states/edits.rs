use crate::support::Project;

#[test]
fn edits_build_on_each_other_and_keep_crlf_and_foreign_bytes() {
    let project = Project::new();
    let before = b"caf\xe9\r\nport=1\r\n#debug\r\n";
    project.write_bytes("root/conf", before).state(
        "main.sls",
        "
        port: {file.replace: [name: $ROOT/conf, pattern: '^port=.*$', repl: port=2]}
        host: {file.line: [name: $ROOT/conf, mode: ensure, after: port=2, content: host=a]}
        value: {file.keyvalue: [name: $ROOT/conf, key: host, value: b]}
        debug: {file.uncomment: [name: $ROOT/conf, regex: ^debug$]}
        present: {file.append: [name: $ROOT/conf, text: host=b]}
        last: {file.append: [name: $ROOT/conf, text: end]}
        ",
    );
    let read = || std::fs::read(project.path("root/conf")).unwrap();
    let changed = ["port", "host", "value", "debug", "last"];
    let forecast = project.local(&["apply", "main", "--test"]).json().run();
    forecast.assert_exit(0).assert_changed("local", &changed);
    assert_eq!(read(), before);
    let applied = project.local(&["apply", "main"]).json().run();
    for id in changed {
        assert_eq!(forecast.state("local", id)["changes"], applied.state("local", id)["changes"]);
    }
    assert_eq!(read(), b"caf\xe9\r\nport=2\r\nhost=b\r\ndebug\r\nend\r\n");
}

#[test]
fn a_source_must_have_its_hash() {
    let project = Project::new();
    project
        .write_bytes("root/source", b"abc")
        .write("root/sums", "900150983cd24fb0d6963f7d28e17f72  source\n");
    project.state(
        "main.sls",
        "
        listed: {file.managed: [name: $ROOT/listed, source: $ROOT/source, source_hash: $ROOT/sums]}
        wrong:
          file.managed:
            - name: $ROOT/wrong
            - source: file://$ROOT/source
            - source_hash: md5=ffffffffffffffffffffffffffffffff
        ",
    );
    let run = project.local(&["apply", "main"]).json().run();
    run.assert_changed("local", &["listed"]).assert_comment("local", "wrong", "has the hash 9001");
    assert!(!project.path("root/wrong").exists());
}
