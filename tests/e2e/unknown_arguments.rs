//! Arguments that a function does not take.

use crate::support::Project;

const WARN: [&str; 2] = ["--unknown-arguments", "warn"];

#[test]
fn a_slip_fails_its_state_unless_the_setting_says_warn() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        {% for name in ['a', 'b'] %}
        {{ name }}:
          file.managed:
            - name: $ROOT/{{ name }}
            - contents: x
            - perms: 600
        {% endfor %}
        after:
          cmd.run:
            - name: 'true'
            - requires: [a]
        ",
    );
    let apply = project.local(&["apply", "main"]).json();
    let refused = apply.run();
    refused.assert_failed("local", &["a", "b", "after"]).assert_says("unknown_arguments: warn");
    refused.assert_says("did you mean `mode`?");

    let warned = apply.args(WARN).run();
    warned.assert_exit(0).assert_changed("local", &["a", "b", "after"]);
    warned.assert_says("did you mean `mode`?").assert_says("did you mean `require`?");
    assert_eq!(warned.stderr.matches("argument `perms` is unknown, and is ignored").count(), 1);
}

#[test]
fn what_only_salt_implements_is_an_error_either_way() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        signature: {file.managed: [name: $ROOT/a, source: 'salt://t', template: jinja, selinux: x]}
        keywords: {cmd.run: [name: 'true', clean_env: true]}
        common: {test.nop: [no_log: true]}
        ours: {wait.file: [name: $ROOT, any: 1]}
        ",
    );
    let run = project.state("t", "{{ selinux }}").local(&["apply", "main"]).json().args(WARN).run();
    run.assert_failed("local", &["signature", "keywords", "common", "ours"]);
    run.assert_says("Salt acts on it").assert_never_says("unknown_arguments: warn");
}

#[test]
fn only_an_argument_that_the_template_reads_is_a_variable() {
    let project = Project::new();
    project.state("outer", "{% include 'inner' %}").state("inner", "{{ port }}");
    project.state("computed", "{% include 'in' ~ 'ner' %}").state(
        "main.sls",
        "
        {% macro managed(id, source) %}
        {{ id }}:
          file.managed:
            - name: $ROOT/{{ id }}
            - source: salt://{{ source }}
            - template: jinja
            - port: 80
        {%- endmacro %}
        {{ managed('read', 'outer') }}
        {{ managed('maybe', 'computed') }}
        {{ managed('unread', 'outer') }}
            - moed: 600
        ",
    );
    let run = project.local(&["apply", "main"]).json().run();
    run.assert_failed("local", &["unread"]).assert_says("did you mean `mode`?");
    assert_eq!([project.read("root/read"), project.read("root/maybe")], ["80", "80"]);
    assert_eq!(run.stderr.matches("argument `port`").count(), 1, "{run}");
}
