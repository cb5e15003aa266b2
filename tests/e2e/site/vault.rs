//! Vault and sdb, against a stand-in that answers as Vault's HTTP API does.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::support::Project;

/// `secret/` is a store of version 2, and `old/` one of version 1.
fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let path = head[0].split(' ').nth(1).unwrap().trim_start_matches("/v1/");
            let is_known =
                head.iter().any(|line| line.eq_ignore_ascii_case("x-vault-token: right"));
            let (status, body) = match (path, path.strip_prefix("sys/internal/ui/mounts/")) {
                _ if !is_known => (403, json!({"errors": ["permission denied"]})),
                (_, Some(path)) if path.starts_with("secret/") => {
                    (200, json!({"data": {"path": "secret/", "options": {"version": "2"}}}))
                }
                (_, Some(_)) => (200, json!({"data": {"path": "old/", "options": null}})),
                ("secret/data/hosts/local", _) => {
                    (200, json!({"data": {"data": {"db": "pillar-word"}}}))
                }
                ("old/app", _) => (200, json!({"data": {"key": "template-word"}})),
                _ => (404, json!({"errors": []})),
            };
            let body = body.to_string();
            let head = format!(
                "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}",
                body.len()
            );
            write!(stream, "{head}\r\n\r\n{body}").unwrap();
        }
    });
    address
}

#[test]
fn values_from_vault_and_sdb_reach_the_host_and_no_output() {
    let project = Project::new();
    let master = json!({"master": {
        "vault": {"server": {"url": serve()}, "auth": {"token": "sdb://osenv/TOKEN"}},
        "opts": {"osenv": {"driver": "env"}, "store": {"driver": "vault"}},
        "ext_pillar": [{"vault": "path=secret/hosts/{minion}"}, {"vault": {"conf": "path=secret/none"}}],
    }});
    project.write("saltmarsh.yaml", &master.to_string()).write("root/file", "old\n");
    project.state(
        "main.sls",
        "
        $ROOT/file:
          file.managed:
            - contents: |
                {{ pillar.db }} {{ salt['vault.read_secret']('old/app', 'key') }}
                {{ salt['sdb.get']('sdb://store/old/app/key') }} {{ salt['sdb.get']('sdb://osenv/WORD') }}
                {{ salt['vault.read_secret']('old/none', default='absent') }}
        ",
    );
    let apply =
        |token| project.local(&["apply", "main"]).env("TOKEN", token).env("WORD", "env-word").run();
    apply("wrong").assert_exit(3).assert_says("permission denied");
    apply("right").assert_exit(0).assert_says("absent").assert_never_says("-word");
    assert_eq!(
        project.read("root/file"),
        "pillar-word template-word\ntemplate-word env-word\nabsent\n"
    );
}
