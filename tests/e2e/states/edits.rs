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

/// Applies the states twice to `$ROOT/f`, and checks what the first run leaves there.
#[track_caller]
fn assert_edit(before: &str, states: &[&str], after: &str) {
    let project = Project::new();
    let state = |(id, state): (usize, &&str)| {
        let (function, arguments) = state.split_once(' ').unwrap();
        format!("s{id}: {{{function}: [name: $ROOT/f, {arguments}]}}\n")
    };
    let sls = String::from_iter(states.iter().enumerate().map(state));
    project.write_bytes("root/f", before.as_bytes()).state("main.sls", &sls);
    let apply = project.local(&["apply", "main"]).json();
    apply.run().assert_exit(0);
    assert_eq!(project.read("root/f"), after);
    apply.run().assert_exit(0).assert_changed("local", &[]);
}

#[test]
fn a_key_keeps_its_spacing_and_a_nested_one_its_value() {
    let minlen = "file.keyvalue key: minlen, value: 14";
    assert_edit("minlen = 8\n", &[minlen], "minlen = 14\n");
    assert_edit("\u{feff}minlen=8\r\n", &[minlen], "\u{feff}minlen=14\r\n");
    let port = "file.keyvalue key: port, value: 3, separator: ': '";
    assert_edit(
        "a:\n  port: 1\nport:x: 1\nport:\n",
        &[port],
        "a:\n  port: 1\nport:x: 1\nport: 3\n",
    );
}

#[test]
fn a_block_is_told_from_one_whose_markers_start_alike() {
    let block = "file.blockreplace marker_start: BEGIN app, marker_end: END app, content: one, \
                 append_if_not_found: true";
    let other = "# BEGIN app2\ntwo\n# END app2\n";
    assert_edit(other, &[block], &format!("{other}BEGIN app\none\nEND app\n"));
    assert_edit("# BEGIN app\n# END app", &[block], "# BEGIN app\none\n# END app");
}

#[test]
fn what_could_not_settle_or_would_lose_data_is_refused() {
    let project = Project::new();
    project.write("root/f", "- a\n").state("block", "# START\nport=1\n# END\n").state(
        "main.sls",
        "
        block:
          file.blockreplace:
            [name: $ROOT/f, marker_start: '# START', marker_end: '# END', source: 'salt://block',
             append_if_not_found: true]
        merge: {file.serialize: [name: $ROOT/f, dataset: {a: 1}, merge_if_exists: true]}
        ",
    );
    let run = project.local(&["apply", "main"]).json().run();
    run.assert_failed("local", &["block", "merge"]);
    run.assert_comment("local", "block", "holds one of its markers");
    run.assert_comment("local", "merge", "it holds a list");
    assert_eq!(project.read("root/f"), "- a\n");
}

#[test]
fn lines_at_one_anchor_are_added_once_and_only_for_their_section() {
    let ensure =
        |place: &str, content: &str| format!("file.line mode: ensure, {place}, content: {content}");
    let [a, b] = ["allow a", "allow b"].map(|line| ensure("after: allow", line));
    assert_edit("# allowed\ndeny\n", &[&a], "# allowed\nallow a\ndeny\n");
    let [a, b] = [a, b].map(|state| state.replace("after: allow", "after: allowed"));
    assert_edit("# allowed\ndeny\n", &[&a, &b], "# allowed\nallow b\nallow a\ndeny\n");
    let [a, b] = ["a", "b"].map(|line| ensure("before: deny", line));
    assert_edit("deny\n", &[&a, &b], "a\nb\ndeny\n");
    assert_edit("[a]\n[b]\nx\n", &[&ensure("after: a", "x")], "[a]\nx\n[b]\nx\n");
    let hosts = "Host a\nHost b\nUser x\n";
    assert_edit(hosts, &[&ensure("after: Host a", "User x")], "Host a\nUser x\nHost b\nUser x\n");
}

#[test]
fn ini_states_keep_the_next_section_and_indented_options() {
    assert_edit(
        "[staging]\nhost=a\n[production] ; live\nhost=b\n",
        &["ini.sections_absent sections: [staging]"],
        "[production] ; live\nhost = b\n",
    );
    let samba = "[global]\nworkgroup = HOME\n   security = user\n   log level = 1\n";
    for value in ["OFFICE", ""] {
        assert_edit(
            samba,
            &[&format!("ini.options_present sections: {{global: {{workgroup: '{value}'}}}}")],
            &format!("[global]\nworkgroup = {value}\nsecurity = user\nlog level = 1\n"),
        );
    }
    let security = "ini.options_present sections: {global: {security: ads}}";
    assert_edit(samba, &[security], &samba.replace("user", "ads"));
    let flag = "ini.options_absent sections: {db: [skip-networking]}";
    assert_edit("[db]\nskip-networking\nquick\n", &[flag], "[db]\nquick\n");
}

#[test]
fn a_merge_keeps_other_scalars_and_takes_numbers_as_json_keys() {
    let merge = |more: &str| format!("file.serialize merge_if_exists: true, {more}");
    let others = "permissions: 0644\nsince: 2020-01-02\nversion: 1.10\n";
    assert_edit(others, &[&merge("dataset: {level: info}")], &format!("level: info\n{others}"));
    assert_edit(others, &[&merge("dataset: {permissions: 420}")], others);
    let ports = merge("serializer: json, dataset: {80: http}");
    assert_edit("", &[&ports], "{\n  \"80\": \"http\"\n}\n");
    assert_edit("{\"80\": 1}", &[&ports], "{\n  \"80\": \"http\"\n}\n");
}

#[test]
fn a_template_s_byte_order_mark_reaches_only_the_start_of_a_file() {
    let project = Project::new();
    project
        .write("root/old", "a\n")
        .write_bytes("states/t", "\u{feff}{{ 1 + 1 }}\n".as_bytes())
        .state(
            "main.sls",
            "
        $ROOT/new: {file.managed: [source: 'salt://t', template: jinja]}
        $ROOT/old: {file.append: [source: 'salt://t']}
        script: {cmd.script: [source: 'salt://s', template: jinja]}
        ",
        );
    project.write_bytes("states/s", "\u{feff}#!/bin/true\nexit 1\n".as_bytes());
    project.local(&["apply", "main"]).run().assert_exit(0);
    assert_eq!([project.read("root/new"), project.read("root/old")], ["\u{feff}2\n", "a\n2\n"]);
}
