//! Hosts share the pillar data that is the same for them, and nothing else.

use std::sync::Arc;

use saltmarsh_model::{Chunk, Map, Value};
use saltmarsh_sls::{PillarOrigins, PillarSource, Scope, Template, Tree};

use crate::support::{Project, scope};

fn project(files: &[(&str, &str)]) -> Project {
    let project = Project::new(&[]);
    project.write("pillar/top.sls", "base: {'*': [first, second]}");
    project.write("pillar/second.sls", "");
    files.iter().for_each(|(name, text)| project.write(&format!("pillar/{name}.sls"), text));
    project
}

fn bare(id: &str) -> Scope {
    let mut scope = scope();
    scope.facts.id = id.into();
    scope
}

fn host(tree: &Tree, id: &str) -> Scope {
    let mut scope = bare(id);
    scope.facts.pillar = Arc::new(tree.pillar(&scope, &Map::new()).unwrap());
    scope
}

fn shown(scope: &Scope) -> String {
    Value::from(Map::clone(&scope.facts.pillar)).to_string()
}

#[test]
fn what_comes_out_the_same_is_held_once() {
    let project = project(&[
        ("first", "users: {ann: {uid: {{ 1 if opts.id else 2 }}}}"),
        ("second", "users: {bob: {uid: 2}}\nrole: {{ opts.id[:2] }}"),
    ]);
    let tree = project.tree();
    let [db1, db2, ws1] = ["db1", "db2", "ws1"].map(|id| host(&tree, id));
    let users = |it: &Scope| it.facts.pillar.field("users").unwrap().as_map().unwrap().address();
    assert_eq!(db1.facts.pillar.address(), db2.facts.pillar.address());
    assert_eq!(users(&db1), users(&ws1));
    assert_eq!(shown(&ws1), "{'users': {'ann': {'uid': 1}, 'bob': {'uid': 2}}, 'role': 'ws'}");
}

#[test]
fn one_hosts_merges_and_order_of_keys_stay_its_own() {
    let own = "{% if opts.id == 'a' %}users: {ann: {key: secret}}{% endif %}\n\
        order: {{ '{x: 1, z: 2}' if opts.id == 'b' else '{z: 2, x: 1}' }}";
    let project = project(&[("first", "users: {ann: {uid: 1}}"), ("second", own)]);
    let tree = project.tree();
    let hosts = ["a", "b", "c"].map(|id| host(&tree, id));
    let expected = [
        "{'users': {'ann': {'uid': 1, 'key': 'secret'}}, 'order': {'z': 2, 'x': 1}}",
        "{'users': {'ann': {'uid': 1}}, 'order': {'x': 1, 'z': 2}}",
        "{'users': {'ann': {'uid': 1}}, 'order': {'z': 2, 'x': 1}}",
    ];
    assert_eq!(hosts.each_ref().map(shown), expected);
}

#[test]
fn a_template_changes_the_pillar_only_for_itself() {
    let project = project(&[("first", "users: {ann: {groups: [a]}, bob: {}}")]);
    let tree = project.tree();
    let render = |scope: &Scope, text: &str| {
        tree.render(scope, Template::Text(text), &Map::new(), &Chunk::default())
    };
    let (a, b) = (host(&tree, "a"), host(&tree, "b"));
    let change = "{% do pillar.users.ann.groups.append('root') %}{% do pillar.users.bob.update(uid=0) %}\
        {{ pillar.users.ann.groups }} {{ salt['slsutil.merge'](pillar.users, {}).bob }} {{ pillar.users }}";
    let changed = "['a', 'root'] {'uid': 0} {'ann': {'groups': ['a', 'root']}, 'bob': {'uid': 0}}";
    assert_eq!(render(&a, change).unwrap(), changed);
    for scope in [&b, &host(&tree, "c")] {
        assert_eq!(
            render(scope, "{{ pillar.users }}").unwrap(),
            "{'ann': {'groups': ['a']}, 'bob': {}}"
        );
    }
    let knot = render(&b, "{% do pillar.users.ann.update(all=pillar) %}").unwrap_err();
    assert!(knot.message.contains("inside itself"), "{knot}");
}

#[test]
fn the_same_text_from_other_lines_has_each_hosts_own_places() {
    let branches =
        |text| format!("{{% if opts.id == 'a' %}}\n{text}\n{{% else %}}\n{text}\n{{% endif %}}");
    let project = project(&[("first", &branches("x: 1"))]);
    let tree = project.tree();
    let origin = |id| {
        host(&tree, id);
        let origins = PillarOrigins::trace(&tree, &bare(id), &Map::new()).unwrap();
        match &origins.settings(&[&"x".into()], &1.into())[0].source {
            PillarSource::File(location) => location.line,
            _ => 0,
        }
    };
    assert_eq!(["a", "b"].map(origin), [2, 4]);

    project.write("pillar/first.sls", branches("include: [missing]"));
    let tree = project.tree();
    let fault = |id| tree.pillar(&bare(id), &Map::new()).unwrap_err()[0].labels[0].location.line;
    assert_eq!(["a", "b"].map(fault), [2, 4]);
}
