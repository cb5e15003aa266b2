//! `show file`, `show pillar KEY` and `doc`.

use serde_json::json;

use crate::support::{Finished, Lab, Project, local_hosts};

fn site() -> Project {
    let project = local_hosts(&["db", "web1", "web2"]);
    project.state("top.sls", "base: {'*': [main]}").state("app.conf", "port {{ port }}\r\nend");
    project.state("tree/a/b", "in a tree\n").write_bytes("states/blob", b"\xff\0").state(
        "main.sls",
        "
        {% if grains.id != 'db' %}
        config:
          file.managed:
            - name: $ROOT/app.conf
            - contents: {{ ('I am ' ~ grains.id) | json }}
        {% endif %}
        same: {file.managed: [name: $ROOT/same, source: salt://app.conf, template: jinja, context: {port: 80}]}
        more: {file.append: [name: $ROOT/same, text: appended]}
        tree: {file.recurse: [name: $ROOT/tree, source: salt://tree]}
        blob: {file.managed: [name: $ROOT/blob, source: salt://blob]}
        folder: {file.directory: [name: $ROOT/folder]}
        ",
    );
    project
}

fn show(project: &Project, words: &[&str]) -> Finished {
    project.with_roots(&["show"]).args(words).run()
}

#[test]
fn a_file_that_all_hosts_share_is_printed_exactly_and_nothing_is_written() {
    let project = site();
    let same = show(&project, &["file", "same"]);
    same.assert_exit(0).assert_says("more (file.append) also edits it");
    assert_eq!(same.stdout, "port 80\nend");
    let inner = project.path("root/tree/a/b");
    assert_eq!(show(&project, &["file", inner.to_str().unwrap(), "main"]).stdout, "in a tree\n");
    assert_eq!(project.path("root").read_dir().unwrap().count(), 0);
}

#[test]
fn files_that_differ_are_shown_under_their_hosts() {
    let project = site();
    let both = show(&project, &["file", "config"]);
    both.assert_exit(0).assert_says("web2: /").assert_says("  I am web1");
    both.assert_says("no state writes `config` on db");
    assert_eq!(show(&project, &["file", "config", "-t", "web2"]).stdout, "I am web2\n");
    let data = show(&project, &["file", "config", "--out", "json"]).json();
    assert_eq!(data["web1"][0]["contents"], "I am web1\n");
}

#[test]
fn what_is_no_text_file_is_an_error() {
    let project = site();
    for (wanted, said) in [
        ("confg", "did you mean `config`?"),
        ("folder", "folder (file.directory) gives no file its whole contents"),
        ("blob", "is not UTF-8 text; it has 2 bytes"),
    ] {
        assert_eq!(show(&project, &["file", wanted]).assert_exit(3).assert_says(said).stdout, "");
    }
}

#[test]
fn a_file_is_rendered_with_the_answers_of_its_host() {
    let Some(lab) = Lab::up(1) else { return };
    lab.write("h1", "/etc/rack", "r17");
    let project = Project::new();
    project.state("motd", "in {{ salt['cmd.run']('cat /etc/rack') }}\n").state(
        "main.sls",
        "
        /etc/note: {file.managed: [source: salt://motd, template: jinja]}
        copy: {file.managed: [name: /etc/copy, source: /etc/rack]}
        ",
    );
    for (wanted, contents) in [("/etc/note", "in r17\n"), ("copy", "r17")] {
        let shown = project.on(&lab, &["show", "file", wanted, "main"]).run();
        assert_eq!(shown.assert_exit(0).stdout, contents);
    }
    assert!(!lab.exists("h1", "/etc/note"));
}

#[test]
fn secrets_are_masked_in_a_file_and_in_an_overridden_value() {
    let project = Project::new();
    project.saltmarsh(&["secret", "keygen"]).run().assert_exit(0);
    let sealed = |text| project.saltmarsh(&["secret", "encrypt"]).stdin(text).run().stdout;
    project.pillar("top.sls", "base: {'*': [old, new]}");
    project.pillar("old.sls", &format!("word: {}", sealed("hunter-one")));
    project.pillar("new.sls", &format!("word: {}", sealed("hunter-two")));
    project.state("main.sls", "$ROOT/a: {file.managed: [contents: 'is {{ pillar.word }}']}");
    let path = project.path("root/a");
    let file = project.local(&["show", "file", path.to_str().unwrap(), "main"]).run();
    assert_eq!(file.assert_says("are masked").stdout, "is ********\n");
    for format in ["text", "json"] {
        let origin = project.local(&["show", "pillar", "word", "--origin", "--out", format]).run();
        origin.assert_exit(0).assert_says("old.sls").assert_never_says("hunter");
    }
}

fn layered_pillar() -> Project {
    let project = local_hosts(&["db", "web"]);
    project.pillar("top.sls", "base: {'*': [common], db: [prod]}");
    project.pillar("common.sls", "db:\n  name: shop\n  port: 5432\nusers: [ann, {bob: 7}]\n");
    project.pillar("tuning.sls", "port: 1\n").pillar(
        "prod.sls",
        "
        include: [{tuning: {key: db}}]
        {% set port = 5433 %}
        db:
          port: {{ port }}
        only: here
        ",
    );
    project
}

#[test]
fn an_origin_names_the_line_that_set_a_value_and_those_that_it_overrode() {
    let project = layered_pillar();
    let expected = "db
  db:port: 5433
      set by    pillar/prod.sls:4
      overrides pillar/tuning.sls:1  1
      overrides pillar/common.sls:3  5432
web
  db:port: 5432
      set by    pillar/common.sls:3
";
    assert_eq!(show(&project, &["pillar", "db:port", "--origin"]).assert_exit(0).stdout, expected);
    let words = ["pillar", "db", "--origin", "--pillar", r#"{"db": {"name": "x"}}"#, "--out=json"];
    let data = show(&project, &words).json();
    assert_eq!(data["web"][0]["set_by"][0]["source"], "override");
    let overridden =
        json!([{"source": "file", "file": "pillar/common.sls", "line": 2, "value": "shop"}]);
    assert_eq!(data["web"][0]["overrides"], overridden);
    assert_eq!(data["web"][1]["key"], "db:port");
}

#[test]
fn one_key_of_the_pillar_can_be_asked_for() {
    let project = layered_pillar();
    let value = |key| show(&project, &["pillar", key, "--out", "json"]);
    assert_eq!(value("db:port").json(), json!({"db": 5433, "web": 5432}));
    assert_eq!(value("users:bob").json()["web"], 7);
    assert_eq!(value("users:0").json()["web"], "ann");
    assert_eq!(value("only").assert_says("in the pillar of web").json(), json!({"db": "here"}));
    value("db:prot").assert_exit(3).assert_says("did you mean `db:port`?");
    value("users:-9").assert_exit(3);
}

fn doc(topic: &str) -> Finished {
    Project::new().saltmarsh(&["doc", topic]).run()
}

#[test]
fn doc_explains_the_language() {
    for (topic, said) in [
        ("onchanges_in", "only if one changed"),
        ("requisites", "prereq"),
        ("extend", "a requisite is added to"),
        ("unless", "Run unless all of these succeed"),
        ("keywords", "fire_event"),
        ("regex_replace", "filter"),
        ("import_yaml", "{% import_yaml"),
        ("raise", "Stops the render"),
        ("pillar", "pillar.get"),
        ("pillar", "The host's pillar."),
    ] {
        doc(topic).assert_exit(0).assert_says(said);
    }
    doc("onchange").assert_exit(3).assert_says("did you mean `onchanges`?");
}

#[test]
fn doc_has_just_the_filters_that_exist() {
    let terms = Project::new().saltmarsh(&["doc", "filters"]).json().run().json();
    let names = terms.as_array().unwrap().iter().flat_map(|it| it["names"].as_array().unwrap());
    let explained = std::collections::BTreeSet::from_iter(names.map(|it| it.as_str().unwrap()));
    assert_eq!(explained, saltmarsh_sls::filter_names().collect());
}

#[test]
fn a_missing_function_points_to_its_substitute() {
    doc("service.stopped").assert_exit(3).assert_says("use `service.dead`");
    doc("ufw").assert_exit(3).assert_says("use `iptables.append`");
    doc("network.ping").assert_exit(3).assert_says("use `network.connect`");
    let project = Project::new();
    project.state("state.sls", "a: file.sed").state("call.sls", "{{ salt['file.grep']('a') }}");
    project.local(&["check", "state"]).run().assert_exit(3).assert_says("use `file.replace`");
    project.local(&["check", "call"]).run().assert_exit(3).assert_says("use `file.search`");
}
