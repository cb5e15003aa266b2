//! Hosts whose pillar and states are mostly the same still each get their own.

use crate::support::{local_hosts, repository};

const HOSTS: [&str; 3] = ["a", "b", "c"];

#[test]
fn a_host_sees_neither_the_changes_nor_the_secrets_of_another() {
    let project = local_hosts(&HOSTS);
    let secret = std::fs::read_to_string(repository("tests/formats/secret-1.sls")).unwrap();
    project.pillar("top.sls", "base: {'*': [common], 'b': [own]}");
    project.pillar("common.sls", "app: {port: 80}").pillar("secret.sls", &secret);
    project.pillar("own.sls", "include: [secret: {key: app}]");
    project.state(
        "main.sls",
        "{% if grains.id == 'a' %}{% do pillar.app.update(port=81) %}{% endif %}
$ROOT/{{ grains.id }}: {file.managed: [contents: '{{ pillar.app.port }} {{ pillar.app.token | default(0) }}']}
said: {test.configurable_test_state: [changes: false, comment: 'port {{ pillar.app.port }}']}
once: {test.succeed_with_changes: [run_once: true]}",
    );
    let identity = repository("tests/formats/secret-1.identity");
    let apply = project.with_roots(&["apply", "main"]).env("SALTMARSH_IDENTITY", identity);
    let run = apply.json().run();
    run.assert_exit(0)
        .assert_comment("a", "said", "port 81")
        .assert_comment("c", "said", "port 80");
    let [a, b, c] = HOSTS.map(|host| project.read(&format!("root/{host}")));
    assert_eq!([a, c], ["81 0\n", "80 0\n"]);
    let plain = b.trim().strip_prefix("80 ").unwrap();
    assert!(plain.contains("sample"), "{plain}");
    run.assert_never_says(plain);
}

#[test]
fn a_saved_plan_tells_which_of_like_hosts_has_moved() {
    let project = local_hosts(&HOSTS);
    HOSTS.iter().for_each(|host| _ = project.write(&format!("root/{host}"), "1"));
    project.common_pillar("shared: {x: 1}\nown: {{ salt['cmd.run']('cat $ROOT/' ~ grains.id) }}");
    project.state("main.sls", "s: {test.succeed_with_changes: [comment: 'n{{ pillar.own }}']}");
    let plan = project.path("saved").display().to_string();
    project.with_roots(&["plan", "main", "-o", &plan]).run().assert_exit(2);
    project.write("root/b", "2");
    let stale = project.saltmarsh(&["apply", "--plan", &plan]).run();
    stale.assert_exit(5).assert_says("  b: the pillar `own` has changed");
    stale
        .assert_says("  b: the arguments, source or requisites of s")
        .assert_never_says("`shared`");
    project.write("root/b", "1");
    project.saltmarsh(&["apply", "--plan", &plan]).run().assert_exit(0);
}
