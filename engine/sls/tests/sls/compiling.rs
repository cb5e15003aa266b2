use saltmarsh_model::{Map, Need, Reference, RequisiteKind, Value};
use saltmarsh_sls::{Index, Selection, json};

use crate::support::{Project, assert_refused, main_sls, scope};

/// Each state with its requisites, as `id: kind target, ...`.
fn edges(text: &str) -> Vec<String> {
    let chunks = main_sls(text).compile().unwrap().chunks;
    let describe = |chunk: &saltmarsh_model::Chunk| {
        let edges = chunk
            .requisites
            .iter()
            .map(|it| format!(" {} {}", it.kind.keyword(), chunks[it.target].name));
        format!("{}:{}", chunk.id, edges.collect::<Vec<_>>().join(","))
    };
    chunks.iter().map(describe).collect()
}

#[test]
fn a_prereq_is_an_edge_each_way() {
    let text = "deploy: test.nop\ndrain: {test.nop: [prereq: [deploy]]}";
    assert_eq!(edges(text), ["drain: prereq deploy", "deploy: prerequired drain"]);
}

#[test]
fn listeners_come_last_and_once() {
    let text = "unit: {test.nop: [listen: [test: a]]}\na: test.nop\nb: {test.nop: [listen_in: [test: unit]]}";
    assert_eq!(edges(text), ["unit:", "a:", "b:", "listener_unit: listen a, listen b"]);
}

#[test]
fn an_in_form_takes_a_glob_or_one_of_names() {
    let text = "many: {test.nop: [names: [x1, x2, y]]}\n\
                first: {test.nop: [require_in: [test: 'x*'], watch_in: [test: y]]}";
    assert_eq!(
        edges(text),
        ["first:", "many: require first", "many: require first", "many: watch first"]
    );
}

#[test]
fn hosts_makes_a_remote_requisite() {
    let text = "a: {test.nop: [watch_in: [{service: db, hosts: 'G@role:db', need: majority}]]}";
    let chunks = main_sls(text).compile().unwrap().chunks;
    let [remote] = chunks[0].remote_requisites.as_slice() else { panic!("{chunks:?}") };
    assert_eq!(
        (remote.kind, remote.inverted, remote.need),
        (RequisiteKind::Watch, true, Some(Need::Majority))
    );
    assert_eq!(
        (remote.reference.to_string().as_str(), remote.hosts.as_str()),
        ("service: db", "G@role:db")
    );
    assert_eq!(chunks[0].arguments, Map::new().with("name", "a"));
}

#[test]
fn a_bad_remote_requisite_is_refused() {
    for (list, expected) in [
        ("prereq: [{test: b, hosts: db}]", "`prereq` cannot name states on other hosts"),
        ("require: [{test: b, hosts: 'db and'}]", "the target ends where a host pattern should be"),
        (
            "require: [{test: b, hosts: db, need: 0}]",
            "`need` must be all, any, majority or a number",
        ),
        ("require: [{test: b, need: any}]", "`need` goes with `hosts`"),
        ("require: [{test: b, host: db}]", "did you mean `hosts`?"),
    ] {
        assert_refused(&format!("a: {{test.nop: [{list}]}}"), expected);
    }
}

#[test]
fn the_index_finds_by_id_name_glob_and_file() {
    let files =
        [("main.sls", "include: [part]\na: {cmd.run: [name: go]}"), ("part.sls", "ab: test.nop")];
    let chunks = Project::new(&files).compile().unwrap().chunks;
    let find = |module: &str, pattern: &str| {
        Index::new(&chunks).find(&Reference { module: module.into(), pattern: pattern.into() })
    };
    assert_eq!([find("cmd", "a"), find("id", "go"), find("test", "a*")], [[1], [1], [0]]);
    assert_eq!(
        [find("sls", "part"), find("sls", "main"), find("test", "a")],
        [vec![0], vec![0, 1], vec![]]
    );
}

#[test]
fn what_salt_drops_in_silence_is_a_warning() {
    let text = "{% do salt.log.warning('old') %}\na: test.nop\n\
                b: {test.nop: [name: 80, require: [a], require: [a], use: [ghost]]}";
    let warnings = main_sls(text).compile().unwrap().warnings;
    let messages: Vec<_> = warnings.iter().map(|warning| warning.message.as_str()).collect();
    let expected = [
        "log.warning: old",
        "`id: ghost` matches no state to share with",
        "`name` is a number, so the ID is used instead",
        "this `require` replaces the state's earlier one",
    ];
    assert_eq!(messages, expected);
}

#[test]
fn the_low_state_has_salts_shape() {
    let files = [
        ("main.sls", "include: [part]\nm: {test.nop: [watch_in: [file: f, file: g]]}"),
        ("part.sls", "f: {file.absent: [names: [x]]}\ng: file.absent"),
    ];
    let low = Project::new(&files)
        .tree()
        .lowstate(&scope(), &Selection::Sls(vec!["main".into()]))
        .unwrap();
    let expected = r#"{"state": "file", "name": "x", "__sls__": "part", "__env__": "base",
        "__sls_included_from__": ["main"], "__id__": "f", "require": [{"test": "m"}, {"test": "m"}],
        "order": 10000.0001, "fun": "absent"}"#;
    assert_eq!(Value::from(low[1].clone()), json::load(expected).unwrap());
}

#[test]
fn pillar_lies_between_the_inventory_and_the_overrides() {
    let project = Project::new(&[]);
    project.write(
        "pillar/top.sls",
        "base: {'*': [a], 'db*': [absent], web1: [ignore_missing: true, absent]}",
    );
    project.write("pillar/a.sls", "n: {file: {{ pillar.n.inventory }}, cli: file}");
    let mut scope = scope();
    scope.facts.pillar =
        Map::new().with("n", Map::new().with("inventory", 1).with("file", 0)).into();
    let pillar =
        project.tree().pillar(&scope, &Map::new().with("n", Map::new().with("cli", 2))).unwrap();
    assert_eq!(Value::from(pillar).to_string(), "{'n': {'inventory': 1, 'file': 1, 'cli': 2}}");
}
