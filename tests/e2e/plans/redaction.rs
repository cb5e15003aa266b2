//! Secrets leave no trace in data, and do no damage to the structure around it.

use serde_json::{Value, json};

use super::secrets::encrypt;
use crate::support::{Lab, Project};

fn project_with(secrets: &[(&str, &str)]) -> Project {
    let project = Project::new();
    let line = |(name, value): &(&str, &str)| format!("'{name}': {}\n", encrypt(&project, value));
    project.common_pillar(&secrets.iter().map(line).collect::<String>());
    project
}

#[test]
fn a_secret_that_is_a_common_word_damages_no_structure() {
    let words =
        ["root", "result", "1", "true", "changes", "local", "states", "name", "code", "plan"];
    let project = project_with(&words.map(|word| (word, word)));
    project.write("root/file", "old\n").state(
        "main.sls",
        "
        edit: {file.managed: [name: $ROOT/file, contents: {{ pillar.given.user }}]}
        quit: {cmd.run: [name: exit 1, require: [file: edit]]}
        {{ pillar.root }}: test.succeed_with_changes
        {{ pillar.result }}: test.succeed_with_changes
    ",
    );
    let command = |arguments: &[&str]| {
        project.local(arguments).args(["--pillar", r#"{"given": {"user": "root", "pin": 1}}"#])
    };
    let planned = command(&["plan", "main", "-o", "saved"]).json().run();
    planned.assert_exit(2).assert_says("4 states on 1 host");
    assert_eq!(planned.states("local").len(), 4);
    let edit = planned.state("local", "edit");
    assert_eq!(edit["changes"]["diff"], "--- \n+++ \n@@ -1 +1 @@\n-********\n+********\n");
    assert_eq!((edit.get("result"), &edit["__run_num__"]), (Some(&Value::Null), &json!(0)));
    assert!(!project.read("saved").contains(r#""user":"root""#));

    let applied = project.saltmarsh(&["apply", "--plan", "saved"]).json().run();
    applied.assert_exit(1).assert_failed("local", &["quit"]).assert_says("local  1 failed");
    assert_eq!(applied.state("local", "quit")["changes"]["retcode"], 1);
    assert_eq!(project.read("root/file"), "root\n");

    let record = project.saltmarsh(&["runs", "show"]).json().run().json();
    assert_eq!(record["settings"]["pillar_root"], json!(["pillar"]));
    assert_eq!(
        record["settings"]["pillar"]["given"],
        json!({"user": "********", "pin": "********"})
    );
    assert_eq!(record["results"]["local"].as_object().unwrap().len(), 4);

    let pillar = command(&["show", "pillar"]).json().run().json()["local"].take();
    assert_eq!(pillar.as_object().unwrap().len(), words.len() + 1);
    assert!(
        words.iter().all(|word| !pillar.to_string().contains(&format!("\"{word}\""))),
        "{pillar}"
    );
    let low = command(&["show", "lowstate", "main"]).json().run().json()["local"][1].take();
    assert_eq!((&low["name"], &low["state"]), (&json!("exit ********"), &json!("cmd")));
    let graph = command(&["show", "graph", "main"]).json().run().json();
    assert_eq!(
        (&graph["nodes"][2]["host"], &graph["nodes"][2]["id"]),
        (&json!("local"), &json!("********"))
    );
    command(&["show", "graph", "main", "--out", "dot"]).run().assert_says("n0 -> n1 [");
    let answer = command(&["run", "echo root; exit 1"]).json().run().json()["local"].take();
    assert_eq!((&answer["retcode"], &answer["stdout"]), (&json!(1), &json!("********")));
}

#[test]
fn no_filter_or_serializer_disguises_a_secret() {
    let project = project_with(&[
        ("word", "Qz7&Jx.<'Kv\" é\\Wq+ß"),
        ("lines", "Qz7 first Jx\n  Kv\nWq last"),
        ("pin", "00777333"),
    ]);
    let filters = "e|forceescape|urlencode|regex_escape|json|tojson|yaml|yaml_encode|yaml_dquote|\
        yaml_squote|python|quote|upper|lower|title|capitalize|to_snake_case|to_camelcase|indent(4)|\
        wordwrap(5)|center(60)|string";
    let mut template = String::from("{% for secret in [pillar.word, pillar.lines] %}\n");
    for first in filters.split('|') {
        for second in ["string", "json", "e", "quote", "urlencode", "regex_escape", "yaml"] {
            template += &format!("{{{{ secret | {first} | string | {second} }}}}\n");
        }
    }
    template += "{{ {'a': secret} | xmlattr }} {{ {'a': secret} | urlencode }} {{ [secret] }}\n";
    template += "{{ secret | to_bytes }}\n{% endfor %}{{ pillar.pin | int }}\n";
    project.state("all.j2", &template).state(
        "main.sls",
        "
        filtered: {file.managed: [name: $ROOT/a, source: salt://all.j2, template: jinja]}
        {% for format in ['yaml', 'json'] %}
        {{ format }}:
          file.serialize:
            - name: $ROOT/{{ format }}
            - serializer: {{ format }}
            - dataset: {a: {{ [' . ' * 24 ~ pillar.word, pillar.lines] | json }}, b: {{ pillar.pin }} }
        {% endfor %}
    ",
    );
    for file in ["a", "yaml", "json"] {
        project.write(&format!("root/{file}"), "old\n");
    }
    let run = project.local(&["apply", "main"]).json().run();
    for state in run.assert_exit(0).states("local") {
        let diff = state["changes"]["diff"].as_str().unwrap().to_lowercase();
        let leaks =
            |line: &&str| ["qz7", "jx", "kv", "wq", "777333"].iter().any(|it| line.contains(it));
        assert_eq!(Vec::from_iter(diff.lines().filter(leaks)), [""; 0]);
        assert!(diff.contains("********"), "{diff}");
    }
}

#[test]
fn output_that_is_cut_inside_a_secret_shows_no_part_of_it() {
    let project = project_with(&[("secret", "QZQZQZJXJXJX")]);
    project.write("root/long", "old\n").state(
        "main.sls",
        "
        {% set secret = pillar.secret %}
        ends:
          cmd.run:
            - name: printf '%131066s%s%9999s%s%131066s' a {{ secret }} b {{ secret }} c | tr ' ' .
        diff: {file.managed: [name: $ROOT/long, contents: '{{ '.' * 65502 }}{{ secret }}...']}
        reason:
          wait.until: [name: \"printf '%294s%s' a {{ secret }} | tr ' ' .; false\", timeout: 2]
    ",
    );
    let run = project.local(&["apply", "main"]).json().run();
    run.assert_says("bytes left out").assert_says("more lines]").assert_says("[…]");
    run.assert_never_says("QZ").assert_never_says("JX");

    // The renderer of diagnostics cuts long lines too.
    for margin in (40..140).step_by(9) {
        let dots = ".".repeat(margin);
        let line = format!("a: {{{{ nowhere }}}} {dots}QZQZQZJXJXJX{dots}{dots}");
        let run = project.state("bad.sls", &line).local(&["check", "bad"]).run();
        run.assert_exit(3).assert_never_says("QZ").assert_never_says("JX");
    }
}

#[test]
fn the_debug_log_shows_commands_and_phases_but_no_secret() {
    let project = project_with(&[("secret", "QZ'JX \"KV\"")]);
    project.state(
        "main.sls",
        r#"a: {cmd.run: [name: {{ ("printf 'seen\033' " ~ pillar.secret | quote) | json }}, unless: 'false']}"#,
    );
    let run = project.local(&["apply", "main", "--debug"]).json().run();
    run.assert_exit(0).assert_changed("local", &["a"]);
    let log = Vec::from_iter(run.stderr.lines().filter(|line| line.starts_with("debug ")));
    for wanted in ["--saltmarsh-runner", "false", "printf", "********", " took "] {
        assert!(log.iter().any(|line| line.contains(wanted)), "no {wanted} from {run}");
    }
    for part in ["QZ", "JX", "KV", "\x1b"] {
        run.assert_never_says(part);
    }
    project.local(&["apply", "main"]).run().assert_never_says("debug ");
    project.saltmarsh(&["--debug", "runs", "list"]).run().assert_exit(0);
}

#[test]
fn the_debug_log_shows_how_a_host_is_reached() {
    let Some(lab) = Lab::up(1) else { return };
    let project = project_with(&[("secret", "QZJXKV")]);
    project.state("main.sls", "a: {cmd.run: [name: 'test -n {{ pillar.secret }}']}");
    let run = project.on(&lab, &["apply", "main", "--debug"]).run();
    run.assert_exit(0).assert_says("h1: starting ssh ").assert_never_says("QZJXKV");
    let is_command = |line: &str| line.starts_with("debug ") && line.contains("test -n ********");
    assert!(run.stderr.lines().any(is_command), "{run}");
}
