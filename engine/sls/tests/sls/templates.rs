use saltmarsh_model::{Map, Value};
use saltmarsh_sls::{Template, json, yaml};

use crate::support::{Project, main_sls, scope};

#[test]
fn a_file_template_knows_its_state() {
    let project = main_sls("/etc/a: {file.managed: [mode: 640]}");
    project.write(
        "states/app/t.j2",
        "{{ name }} {{ source }} {{ mode }} {{ tpldir }} {{ n }} {{ opts.test }}\n",
    );
    let chunk = project.compile().unwrap().chunks.remove(0);
    let text = project.tree().render(
        &scope(),
        Template::File("salt://app/t.j2"),
        &Map::new().with("n", 1),
        &chunk,
    );
    assert_eq!(text.unwrap(), "/etc/a salt://app/t.j2 0640 app 1 False\n");
}

#[test]
fn a_fault_in_inline_text_points_to_the_state() {
    let project = main_sls("a:\n  file.managed:\n    - contents: x");
    let chunk = project.compile().unwrap().chunks.remove(0);
    let error = project
        .tree()
        .render(&scope(), Template::Text("\n{{ x }}"), &Map::new(), &chunk)
        .unwrap_err();
    assert_eq!(&error.labels[0].location, chunk.location_of("contents"));
    assert_eq!(error.rendered.unwrap().text, "{{ x }}");
}

#[test]
fn other_functions_go_to_the_environment() {
    let project = Project::new(&[]);
    let text = project.render(
        "{{ salt.host.echo([1], a=none) }} {{ 'host.echo' in salt }} {{ 'host.x' in salt }}",
    );
    assert_eq!(text.unwrap(), "[[[1]], {'a': None}] True False");
    let call = |function| project.tree().call(&scope(), function, vec!["/a/b".into()], Map::new());
    assert_eq!(call("file.dirname"), Ok("/a".into()));
    assert_eq!(call("host.echo").unwrap().to_string(), "[['/a/b'], {}]");
    assert_eq!(call("host.x"), Err("there is no function `host.x`".into()));
}

#[test]
fn a_change_to_pillar_does_not_reach_the_next_render() {
    let (project, mut scope) = (Project::new(&[]), scope());
    scope.facts.pillar = Map::new().with("a", Map::new().with("l", vec![1])).into();
    let tree = project.tree();
    let template = Template::Text("{% do pillar.a.l.append(2) %}{{ pillar }}");
    for _ in 0..2 {
        let text = tree.render(&scope, template, &Map::new(), &Default::default());
        assert_eq!(text.unwrap(), "{'a': {'l': [1, 2]}}");
    }
}

#[test]
fn random_text_keeps_to_its_alphabet() {
    let text = Project::new(&[]).render("{{ salt.random.get_str(200, chars='ab') }}").unwrap();
    assert!(text.len() == 200 && text.contains('a') && text.contains('b'));
    assert!(text.chars().all(|it| "ab".contains(it)));
}

#[test]
fn negative_numbers_and_times_in_utc_are_understood() {
    for (expression, expected) in [
        ("[1, 2, 3, 1].index(1, -1)", "3"),
        ("[1, 2, 3, 1].index(1, -9)", "0"),
        ("'-0x1f' | int(0, 16)", "-31"),
        ("'-12' | int", "-12"),
        ("'--12' | int(7)", "7"),
        ("'2024-02-29T10:30:00Z' | strftime('%d %H:%M')", "29 10:30"),
    ] {
        let text = Project::new(&[]).render(&format!("{{{{ {expression} }}}}"));
        assert_eq!(text.unwrap(), expected, "{expression}");
    }
}

#[test]
fn edge_cases_give_what_python_gives() {
    let project = Project::new(&[]);
    for (expression, expected) in [
        ("1 % 0.1", "0.09999999999999995"),
        ("5.5 % -2", "-0.5"),
        ("-4.0 % 2", "0.0"),
        ("'[51.248178375505404]' | load_json", "[51.248178375505404]"),
        ("'中'.islower()", "False"),
        ("'中a'.istitle()", "False"),
        (r"'a\x1cb'.splitlines()", "['a', 'b']"),
        (r"'b\rc\td'.expandtabs(4)", "b\rc   d"),
        ("'2001:db8::/126' | network_hosts", "['2001:db8::1', '2001:db8::2', '2001:db8::3']"),
        ("'2001:db8::/127' | network_hosts", "['2001:db8::', '2001:db8::1']"),
        (
            "['0.1.2.3', '198.18.0.1', '240.0.0.1', '::ffff:10.0.0.1', '8.8.8.8'] | ipaddr('public')",
            "['8.8.8.8']",
        ),
        (
            "'1970-01-01T00:00:00.5Z' | strftime('%f %%f %x, %c')",
            "500000 %f 01/01/70, Thu Jan  1 00:00:00 1970",
        ),
    ] {
        let text = project.render(&format!("{{{{ {expression} }}}}"));
        assert_eq!(text.unwrap(), expected, "{expression}");
    }
}

#[test]
fn serializers_have_the_defaults_of_file_serialize() {
    let value = Value::from(Map::new().with("b", vec!["é"]).with("a", Map::new()));
    assert_eq!(
        json::dump(&value, &Map::new()).unwrap(),
        "{\n  \"a\": {},\n  \"b\": [\n    \"é\"\n  ]\n}"
    );
    assert_eq!(yaml::dump(&value, &Map::new()).unwrap(), "a: {}\nb:\n- \"\\xE9\"");
    let unknown = Map::new().with("canonical", true);
    assert!(yaml::dump(&value, &unknown).unwrap_err().contains("`canonical`"));
    assert!(json::dump(&value, &unknown).unwrap_err().contains("`canonical`"));
}
