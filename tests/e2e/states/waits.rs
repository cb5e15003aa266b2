use std::net::TcpListener;

use crate::support::Project;

#[test]
fn a_wait_says_what_it_waits_for_and_ends_when_that_comes() {
    let project = Project::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    project.state(
        "main.sls",
        &format!(
            "
            file: {{wait.file: [name: $ROOT/flag, contains: up, interval: 50ms, timeout: 1m]}}
            command: {{wait.until: [name: test -e second, cwd: $ROOT, interval: 50ms]}}
            port: {{wait.port: [name: '127.0.0.1:{port}']}}
            "
        ),
    );
    let forecast = project.local(&["apply", "main", "--test"]).json().run();
    assert!(forecast.assert_exit(0).state("local", "file")["result"].is_null());
    assert_eq!(forecast.state("local", "port")["result"], true);

    let run = project.local(&["apply", "main"]).json().spawn();
    run.wait_for_output("waiting up to 1m until");
    project.write("root/flag", "up\n");
    run.wait_for_output("`test -e second` succeeds: it exited with status 1");
    project.write("root/second", "");
    run.wait().assert_exit(0).assert_changed("local", &[]);
}

#[test]
fn a_wait_that_times_out_gives_the_last_reason() {
    let project = Project::new();
    // A connected socket's own port is ours, and accepts nothing.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let port = socket.local_addr().unwrap().port();
    project.state(
        "main.sls",
        &format!(
            "
            command: {{wait.until: [name: echo still warming up; false, timeout: 3]}}
            port: {{wait.port: [host: 127.0.0.1, port: {port}, timeout: 1]}}
            "
        ),
    );
    (project.local(&["apply", "main"]).json().run())
        .assert_failed("local", &["command", "port"])
        .assert_comment("local", "command", "status 1: still warming up")
        .assert_comment("local", "port", "Connection refused");
}
