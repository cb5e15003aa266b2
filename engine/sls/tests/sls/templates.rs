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
