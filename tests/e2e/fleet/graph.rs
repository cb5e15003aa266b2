use crate::support::local_hosts;

#[test]
fn a_cycle_through_several_hosts_is_printed_whole() {
    let project = local_hosts(&["a", "b", "c"]);
    project.state(
        "main.sls",
        "
        $ROOT/touched: file.touch
        turn:
          test.nop:
            - require:
              - {test: turn, hosts: {{ {'a': 'b', 'b': 'c', 'c': 'a'}[grains.id] }} }
    ",
    );
    let run = project.with_roots(&["apply", "main"]).run();
    run.assert_exit(3)
        .assert_says("turn on a -> turn on b -> turn on c -> turn on a")
        .assert_says("main.sls:3");
    assert!(!project.path("root/touched").exists());
}

#[test]
fn a_requisite_that_cannot_be_met_does_not_compile() {
    for (requisite, message) in [
        ("{test: ready, hosts: 'nobody*'}", "`hosts: nobody*` matches no host"),
        ("{test: raedy, hosts: a}", "did you mean `ready`?"),
        ("{test: ready, hosts: '*', need: 3}", "`need: 3` can never be met"),
    ] {
        let project = local_hosts(&["a", "b"]);
        project.state(
            "main.sls",
            &format!("ready: test.nop\nlate:\n  test.nop:\n    - require: [{requisite}]\n"),
        );
        let run = project.with_roots(&["apply", "main"]).run();
        run.assert_exit(3).assert_says(message).assert_says("main.sls:4").assert_says("on 2 hosts");
    }
}

#[test]
fn the_graph_is_shown_as_text_dot_and_mermaid() {
    let project = local_hosts(&["db", "web1", "web2"]);
    project.state(
        "main.sls",
        r#"
        {% if grains.id == 'db' %}
        'say "hi" <b>': test.nop
        {% else %}
        app:
          test.nop:
            - rollout: {group: web}
            - require: [{test: 'say*', hosts: db}]
        {% endif %}
    "#,
    );
    let show = |format| project.with_roots(&["show", "graph", "main", "--out", format]).run();
    let text = show("text");
    text.assert_exit(0).assert_says("require test: say* on db (need 1 of 1)");
    text.assert_says("after rollout web, batch 1 of 2\n  waits for app on web1");
    show("dot")
        .assert_says(r#"n0 [label="say \"hi\" <b> (test.nop)"];"#)
        .assert_says("n3 -> n1 [label=\"require\"];");
    show("mermaid")
        .assert_says("n0[\"say #34;hi#34; #60;b#62; (test.nop)\"]")
        .assert_says("n4 -->|rollout| n2");
    assert_eq!(show("json").json()["edges"].as_array().unwrap().len(), 5);
}
