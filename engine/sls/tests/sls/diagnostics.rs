use crate::support::{Project, assert_refused, main_sls};

#[test]
fn locations_are_those_of_the_template_as_written() {
    let main = "{% import_yaml 'data.yaml' as data %}{% from 'lib.jinja' import state %}\n\
                {% for n in data %}\n\
                loop{{ n }}:\n  test.nop:\n    - comment: {{ [n] }}\n\
                {% endfor %}\n\
                {{ state('made') }}\n\
                {% include 'part.sls' %}\n";
    let project = Project::new(&[
        ("main.sls", main),
        ("data.yaml", "[1, 2]"),
        ("lib.jinja", "{% macro state(id) %}{{ id }}: test.nop{% endmacro %}"),
        ("part.sls", "\n\npart: test.nop"),
    ]);
    let chunks = project.compile().unwrap().chunks;
    let place =
        |at: &saltmarsh_model::Location| (at.file.rsplit('/').next().unwrap().to_owned(), at.line);
    let places: Vec<_> = chunks.iter().map(|chunk| place(&chunk.location)).collect();
    let expected = [("main.sls", 4), ("main.sls", 4), ("main.sls", 7), ("part.sls", 3)];
    assert_eq!(places, expected.map(|(file, line)| (file.to_owned(), line)));
    let comment = chunks[1].location_of("comment");
    assert_eq!((comment.line, comment.column), (5, 7));
}

#[test]
fn a_jinja_error_has_its_import_chain() {
    let project = Project::new(&[
        ("main.sls", "\n{% from 'a.jinja' import x with context %}"),
        ("a.jinja", "\n\n{% import 'b.jinja' as x %}"),
        ("b.jinja", "{{ [1] }} {{ pillar.nope }}"),
    ]);
    let chain = "a.jinja:3: imported or included here; main.sls:2: imported or included here";
    assert_eq!(project.errors(), [format!("b.jinja:1: `pillar.nope` is undefined; {chain}")]);
    let label = &project.compile().unwrap_err()[0].labels[0];
    assert_eq!((label.location.column, label.length), (14, 11));
}

#[test]
fn a_yaml_error_has_the_template_line_and_the_rendered_text() {
    let text =
        "{% for n in [1, 2] %}\n{% endfor %}\na:\n  cmd.run:\n    - name: {{ 'echo a: b' }}\n";
    let error = main_sls(text).compile().unwrap_err().remove(0);
    assert_eq!(error.labels[0].location.line, 5);
    let rendered = error.rendered.unwrap();
    let faulty = rendered.text.lines().nth((rendered.line - rendered.first_line) as usize);
    assert_eq!(faulty, Some("    - name: echo a: b"));
}

#[test]
fn a_cycle_is_shown_whole() {
    let text = "outside: {test.nop: [require: [a]]}\na: {test.nop: [require: [b]]}\nb: {test.nop: [watch: [a]]}";
    let error = main_sls(text).compile().unwrap_err().remove(0);
    assert_eq!(error.message, "requisites form a cycle: a -> b -> a");
    let labels: Vec<_> =
        error.labels.iter().map(|it| (it.location.line, it.text.as_str())).collect();
    assert_eq!(labels, [(2, "`a` waits for `b` (require)"), (3, "`b` waits for `a` (watch)")]);
}

#[test]
fn all_problems_are_reported_and_each_once() {
    let text = "{% for n in [1, 2] %}s{{ n }}: {test.nop: [require: [ghost]]}\n{% endfor %}\
                b: {test.nop: [require: b]}\nextend: {c: {test: []}}";
    assert_eq!(main_sls(text).errors().len(), 3);
}

#[test]
fn a_broken_file_does_not_make_its_states_missing() {
    let files = [
        ("main.sls", "include: [a, b]\nm: {test.nop: [require: [a]]}"),
        ("a.sls", "{{ x }}"),
        ("b.sls", "["),
    ];
    assert_eq!(Project::new(&files).errors().len(), 2);
}

#[test]
fn mistakes_are_named_with_a_remedy() {
    for (text, expected) in [
        ("nginx: test.nop\na: {test.nop: [require: [test: ngnix]]}", "did you mean `test: nginx`?"),
        ("include: [kti]", "did you mean `kit`?"),
        ("{{ 1 | tojsno }}", "did you mean `tojson`?"),
        ("{{ salt['pilar.get']('a') }}", "did you mean `pillar.get`?"),
        ("{{ salt.pillar.get('a', defualt=1) }}", "`pillar.get` has no argument `defualt`"),
        ("{% import 'nope.jinja' as x %}", "main.sls:1: there is no template `nope.jinja`"),
        ("{% from 'a.jinja' import a b %}", "invalid Jinja"),
        ("{{ '9' < 10 }}", "cannot compare text with a number"),
        ("{% for x in none %}{% endfor %}", "cannot loop over None"),
        ("\n{% load_yaml as x %}a: b: c{% endload %}", "main.sls:2: invalid YAML"),
        ("a: {file.managed: ['mode 644']}", "check for a missing colon"),
        ("a: {file: [name: x]}", "names the module `file` but no function"),
        ("a: {test.nop: [require: [pkg.installed: x]]}", "write `pkg:`"),
        ("a: test.nop\n---\nb: test.nop", "main.sls:2: a second YAML document"),
        ("include: [dev: a]", "there is no environment `dev`"),
        ("#!py\n", "the renderer `py` is not supported"),
        ("#!json\n{\n\"a\" 1}", "main.sls:3: invalid JSON"),
    ] {
        assert_refused(text, expected);
    }
}
