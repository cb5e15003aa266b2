//! Sources over http and https, from a server on loopback.

use std::fs;

use crate::support::{Invocation, Project, Running, Signal, local_hosts, repository};

const FILES: &str = "
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
      -subj /CN=localhost -addext subjectAltName=DNS:localhost
    echo hello >hello; echo '{{ 6 * 7 }}' >template; echo 'echo ran $1' >script
    cp hello 'a b'; mkdir app; cp hello app; tar czf app.tgz app
    sha512sum hello app.tgz template >SUMS; cp SUMS ../states
";
const HELLO_MD5: &str = "b1946ac92492d2347c6235b4d2611184";

struct Server {
    running: Running,
    http: String,
    https: String,
}

impl Server {
    fn start(project: &Project) -> Self {
        let folder = project.path("www");
        fs::create_dir(&folder).unwrap();
        Invocation::new("sh").args(["-ec", FILES]).in_folder(&folder).run().assert_exit(0);
        let script = repository("tests/e2e/downloads/server.py");
        let running = Invocation::new("python3").args([script]).in_folder(&folder).spawn();
        running.wait_for_output("serving");
        let ports: Vec<String> = running.output().split(' ').map(str::to_owned).collect();
        let http = format!("http://127.0.0.1:{}", ports[0]);
        Self { running, http, https: format!("https://localhost:{}", ports[1]) }
    }

    /// Writes `main.sls`, with `$HTTP`, `$TLS`, `$ADDRESS` and `$MD5` filled in.
    fn states(&self, project: &Project, text: &str) {
        let text = text.replace("$HTTP", &self.http).replace("$TLS", &self.https);
        let text = text.replace("$ADDRESS", self.http.trim_start_matches("http://"));
        project.state("main.sls", &text.replace("$MD5", HELLO_MD5));
    }

    fn count(&self, request: &str) -> usize {
        self.running.output().lines().filter(|line| line.starts_with(request)).count()
    }
}

#[test]
fn a_file_is_fetched_once_for_the_fleet_and_only_if_a_host_needs_it() {
    let project = local_hosts(&["a", "b", "c"]);
    let server = Server::start(&project);
    server.states(&project, "
        file: {file.managed: [name: '$ROOT/{{ grains.id }}', source: '$HTTP/hello', source_hash: $MD5]}
        guarded: {file.managed: [name: $ROOT/no, source: '$HTTP/script', skip_verify: true, unless: 'true']}
        kept: {file.managed: [name: '$ROOT/{{ grains.id }}', source: '$HTTP/script', skip_verify: true, replace: false]}
        unpacked: {archive.extracted: [name: $ROOT/no, source: '$HTTP/app.tgz', skip_verify: true, if_missing: $ROOT]}
    ");
    let run = |verb| project.with_roots(&[verb, "main", "--inventory", "roster"]);
    run("check").run().assert_exit(0);
    assert_eq!(server.count("GET"), 0);
    run("apply").json().run().assert_exit(0).assert_changed("c", &["file"]);
    assert_eq!((project.read("root/a").as_str(), server.count("GET")), ("hello\n", 1));
    run("apply").json().run().assert_exit(0).assert_changed("c", &[]);
    assert_eq!(server.count("GET"), 1);
}

#[test]
fn every_form_of_hash_and_every_kind_of_state_takes_a_url() {
    let project = Project::new();
    let server = Server::start(&project);
    server.states(&project, "
        $ROOT/named: {file.managed: [source: '$HTTP/-moved/hello', source_hash: md5=$MD5]}
        $ROOT/listed: {file.managed: [source: ['$HTTP/absent', '$HTTP/hello'], source_hash: $MD5]}
        $ROOT/attached: {file.managed: [source: [{'$HTTP/hello': $MD5}]]}
        $ROOT/summed: {file.managed: [source: '$HTTP/hello?a=b', source_hash: '$HTTP/SUMS']}
        $ROOT/renamed: {file.managed: [source: '$HTTP/app/hello', source_hash: salt://SUMS, source_hash_name: hello]}
        $ROOT/private: {file.managed: [source: 'http://ann:s3%40cret@$ADDRESS/-private/hello', skip_verify: true]}
        $ROOT/rendered: {file.managed: [source: '$HTTP/template', source_hash: salt://SUMS, template: jinja]}
        $ROOT/appended: {file.append: [source: '$HTTP/hello', source_hash: $MD5]}
        $ROOT/unpacked: {archive.extracted: [source: '$HTTP/app.tgz', source_hash: '$HTTP/SUMS']}
        script: {cmd.script: [source: '$HTTP/script', args: well]}
    ");
    let run = project.local(&["apply", "main"]).json().run();
    assert_eq!(run.assert_exit(0).state("local", "script")["changes"]["stdout"], "ran well");
    for name in
        "named listed attached summed renamed private appended unpacked/app/hello".split(' ')
    {
        assert_eq!(project.read(&format!("root/{name}")), "hello\n", "{name}");
    }
    assert_eq!(project.read("root/rendered"), "42\n");
}

#[test]
fn a_bad_download_fails_with_its_cause_and_writes_nothing() {
    let project = Project::new();
    let server = Server::start(&project);
    server.states(&project, "
        unhashed: {file.managed: [name: $ROOT/f, source: 'http://ann:hunter2@$ADDRESS/hello']}
        tampered: {file.managed: [name: $ROOT/f, source: 'http://ann:hunter2@$ADDRESS/script', source_hash: $MD5]}
        {% for id, url in {
          'absent': '$HTTP/absent', 'cut': '$HTTP/-cut/', 'untrusted': '$TLS/hello',
          'denied': 'http://ann:hunter2@$ADDRESS/-private/hello'}.items() %}
        {{ id }}: {file.managed: [name: $ROOT/f, source: '{{ url }}', skip_verify: true]}
        {% endfor %}
        stalled: {file.managed: [name: $ROOT/f, source: '$HTTP/-stalled/', skip_verify: true, timeout: 2]}
    ");
    let run = project.local(&["apply", "main"]).json().run();
    for (id, cause) in [
        ("unhashed", "needs `source_hash`"),
        ("tampered", "but `source_hash` says"),
        ("absent", "does not exist"),
        ("cut", "cannot download"),
        ("untrusted", "certificate"),
        ("denied", "401"),
        ("stalled", "timed out after 2s"),
    ] {
        run.assert_comment("local", id, cause);
    }
    run.assert_never_says("hunter2");
    assert!(!project.path("root/f").exists());
}

#[test]
fn https_follows_the_controllers_proxy_and_authorities() {
    let project = Project::new();
    let server = Server::start(&project);
    server.states(&project, "$ROOT/f: {file.managed: [source: '$TLS/hello', skip_verify: true]}");
    let apply = project.local(&["apply", "main"]).env("https_proxy", &server.http);
    let apply = apply.env("SSL_CERT_FILE", project.path("www/cert.pem"));
    apply.clone().env("no_proxy", "localhost").run().assert_exit(0);
    assert_eq!(server.count("CONNECT"), 0);
    apply.run().assert_exit(0);
    assert_eq!((project.read("root/f").as_str(), server.count("CONNECT")), ("hello\n", 1));
}

#[test]
fn a_large_download_needs_little_memory_and_goes_with_a_killed_controller() {
    const SIZE: u64 = 256 << 20;
    let project = Project::new();
    let server = Server::start(&project);
    fs::File::create(project.path("www/large")).unwrap().set_len(SIZE).unwrap();
    server.states(
        &project,
        "
        $ROOT/large: {file.managed: [source: '$HTTP/large', skip_verify: true]}
        $ROOT/never: {file.managed: [source: '$HTTP/-stalled/', skip_verify: true]}
    ",
    );
    let running = project.local(&["apply", "main"]).spawn();
    server.running.wait_for_output("stalled");
    let status = fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let kilobytes: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    assert!(kilobytes << 10 < SIZE / 2, "the controller used {peak}");
    running.signal(Signal::KILL);
    running.wait();
    assert_eq!(fs::metadata(project.path("root/large")).unwrap().len(), SIZE);
    assert_eq!(fs::read_dir(project.path("tmp")).unwrap().count(), 0);
}

#[test]
fn only_a_source_with_a_hash_is_followed_from_https_to_http() {
    let project = Project::new();
    let server = Server::start(&project);
    server.states(&project, "
        unhashed: {file.managed: [name: $ROOT/no, source: '$TLS/-plain/hello', skip_verify: true]}
        hashed: {file.managed: [name: $ROOT/yes, source: '$TLS/-plain/hello', source_hash: $MD5, template: jinja]}
        fetched-by-now: {file.managed: [name: $ROOT/no, source: '$TLS/-plain/hello', skip_verify: true]}
        hashes: {file.managed: [name: $ROOT/no, source: '$TLS/hello', source_hash: '$TLS/-plain/SUMS']}
        script: {cmd.script: [source: '$TLS/-plain/script']}
    ");
    let apply = project.local(&["apply", "main"]).json();
    let run = apply.env("SSL_CERT_FILE", project.path("www/cert.pem")).run();
    for id in ["unhashed", "fetched-by-now", "hashes", "script"] {
        run.assert_comment("local", id, "redirects from https to plain http");
    }
    assert_eq!(project.read("root/yes"), "hello\n");
    assert!(!project.path("root/no").exists());
}

#[test]
fn a_redirect_is_resolved_and_keeps_credentials_only_on_its_own_server() {
    let project = Project::new();
    let server = Server::start(&project);
    let elsewhere = server.http.replace("http://127.0.0.1", "localhost");
    server.states(&project, &format!("
        $ROOT/up: {{file.managed: [source: '$HTTP/-up/a_b', source_hash: $MD5]}}
        $ROOT/same: {{file.managed: [source: 'http://ann:s3%40cret@$ADDRESS/-plain/-private/hello', source_hash: $MD5]}}
        other: {{file.managed: [name: $ROOT/no, source: 'http://ann:s3%40cret@{elsewhere}/-plain/-private/hello', source_hash: $MD5]}}
        asked: {{http.query: [name: '$HTTP/-up/a_b', match: hello]}}
    "));
    let run = project.local(&["apply", "main"]).json().run();
    run.assert_failed("local", &["other"]).assert_comment("local", "other", "401");
    assert_eq!(project.read("root/up") + &project.read("root/same"), "hello\nhello\n");
}

#[test]
fn plain_http_is_asked_of_the_proxy_unless_its_network_is_exempt() {
    let project = Project::new();
    let server = Server::start(&project);
    server.states(&project, "$ROOT/f: {file.managed: [source: '$HTTP/hello', skip_verify: true]}");
    let proxy = server.http.replace("http://", "http://a:b@");
    let apply = project.local(&["apply", "main"]).env("http_proxy", proxy);
    apply.clone().env("NO_PROXY", "example.org, 127.0.0.0/8").run().assert_exit(0);
    assert_eq!(server.count("PROXIED"), 0);
    apply.run().assert_exit(0);
    assert_eq!((server.count("PROXIED Basic YTpi"), server.count("CONNECT")), (1, 0));
}

#[test]
fn a_self_signed_certificate_is_trusted_only_as_its_own_bundle_and_for_its_name() {
    let project = Project::new();
    let server = Server::start(&project);
    let other = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
        -keyout other.key -out other.pem -subj /CN=localhost";
    let folder = project.path("www");
    Invocation::new("sh").args(["-c", other]).in_folder(&folder).run().assert_exit(0);
    let (folder, by_address) = (folder.display(), server.https.replace("localhost", "127.0.0.1"));
    server.states(
        &project,
        &format!(
            "
        own: {{http.query: [name: '$TLS/hello', ca_bundle: {folder}/cert.pem]}}
        name: {{http.query: [name: '{by_address}/hello', ca_bundle: {folder}/cert.pem]}}
        other: {{http.query: [name: '$TLS/hello', ca_bundle: {folder}/other.pem]}}
    "
        ),
    );
    let run = project.local(&["apply", "main"]).json().run();
    run.assert_failed("local", &["name", "other"]).assert_comment("local", "name", "not valid for");
    run.assert_comment("local", "other", "that very one must be trusted");
}
