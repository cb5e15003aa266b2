//! Template functions that reach beyond the host: other hosts, and web servers.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{Project, local_hosts};

/// What each expression comes to on the host `a`.
fn evaluate(project: &Project, expressions: &[&str]) -> (Value, String) {
    let list = expressions.join(", ");
    project.state("main.sls", &format!("x: {{test.nop: [v: {{{{ [{list}] | json }}}}]}}"));
    let run = project.with_roots(&["show", "lowstate", "main", "-t", "a"]).json().run();
    (run.assert_exit(0).json()["a"][0]["v"].take(), run.stderr)
}

#[test]
fn runners_that_need_no_master_are_served() {
    let project = local_hosts(&["b", "a"]);
    project.common_pillar("mine_functions: {who: [mine_function: grains.get, id]}");
    let (found, _) = evaluate(
        &project,
        &[
            "salt.saltutil.runner('test.arg', arg=['x'])['args'][0]",
            "salt.saltutil.runner('mine.get', tgt='b', fun='who')",
            "salt.saltutil.runner('cache.grains', ['b']).b.id",
            "salt.saltutil.runner('manage.status')",
            "salt.saltutil.cmd('b', 'grains.get', ['id']).b.ret",
            "salt.minion.list().minions",
        ],
    );
    let status = json!({"up": ["a", "b"], "down": []});
    assert_eq!(found, json!(["x", {"b": "b"}, "b", status, "b", ["a", "b"]]));

    project.state("main.sls", "{{ salt.saltutil.runner('state.orchestrate') }}");
    let refused = project.with_roots(&["plan", "main"]).run();
    refused.assert_exit(3).assert_says("the runner `state.orchestrate` needs Salt's master");
}

#[test]
fn a_mine_function_that_fails_leaves_its_host_out_unless_we_lack_it() {
    let project = local_hosts(&["a", "b"]);
    project.write("root/a", "x").common_pillar(
        "
        mine_functions:
          authority: [mine_function: hashutil.base64_encodefile, '$ROOT/{{ grains.id }}']
          lacking.function: []
        ",
    );
    project.state("main.sls", "{{ salt['mine.get']('*', 'authority') | join }}: test.nop");
    let run = project.with_roots(&["apply", "main", "-t", "a"]).json().run();
    run.assert_exit(0).assert_says("`mine.get` of `authority` leaves out b").state("a", "a");

    project.state("main.sls", "{{ salt['mine.get']('*', 'lacking.function') | join }}: test.nop");
    project.with_roots(&["plan", "main"]).run().assert_exit(3).assert_says("there is no function");
}

#[test]
fn http_query_gives_the_answer_or_an_error() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let path = head[0].split(' ').nth(1).unwrap();
            let status = if path == "/lost" { "404 Not Found" } else { "200 OK" };
            if path != "/hang-up" {
                write!(stream, "HTTP/1.0 {status}\r\ncontent-type: text/json\r\n\r\n[\"{path}\"]")
                    .unwrap();
            }
        }
    });
    let project = local_hosts(&["a"]);
    project.common_pillar(&format!("got: {{{{ salt['http.query']('{url}/p').body }}}}"));
    let call = |rest: &str| format!("salt['http.query']('{url}{rest}");
    let (found, _) = evaluate(
        &project,
        &[
            &call("/a', params={'q': 'b c'}, decode=True, status=True)"),
            &call("/a', headers=True).headers['Content-Type']"),
            &call("/lost')"),
            &call("/hang-up') | list"),
            "pillar.got",
        ],
    );
    let decoded = json!({"body": "[\"/a?q=b+c\"]", "status": 200, "dict": ["/a?q=b+c"]});
    let lost = json!({"status": 404, "error": "HTTP 404: Not Found", "body": "[\"/lost\"]"});
    assert_eq!(found, json!([decoded, "text/json", lost, ["error"], ["/p"]]));
}
