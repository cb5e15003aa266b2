//! States that run in the controller and dial through the host.

use crate::support::{Lab, Project};

/// Plain on port 8000 and TLS on 8443, both on the host's loopback only. Port 8001 stays silent.
const SERVER: &str = "
import http.server, os, socket, ssl, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def reply(self, status, body='', **headers):
        self.send_response(status)
        for name, value in headers.items(): self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())
    def do_GET(self):
        if self.path == '/old': self.reply(302, Location='health')
        elif self.path == '/late': self.reply(200 if os.path.exists('/ready') else 503)
        else: self.reply(200, 'x' * 600000 + ' ok ' + self.headers.get('Authorization', ''))
    def do_POST(self):
        open('/posted', 'wb').write(self.rfile.read(int(self.headers['Content-Length'])))
        self.reply(201)
silent = socket.create_server(('127.0.0.1', 8001))
plain, secure = (http.server.ThreadingHTTPServer(('127.0.0.1', port), Handler) for port in (8000, 8443))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('/cert.pem', '/key.pem')
secure.socket = context.wrap_socket(secure.socket, server_side=True)
threading.Thread(target=secure.serve_forever).start()
print('serving', flush=True)
plain.serve_forever()
";

#[test]
fn queries_and_waits_see_the_network_as_the_host_does() {
    let Some(lab) = Lab::up(1) else { return };
    lab.sh("h1", "
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /key.pem -out /cert.pem \\
          -subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:false
        echo AllowTcpForwarding no >/etc/ssh/sshd_config.d/closed.conf; kill -HUP $(cat /run/sshd.pid)
    ");
    let server = lab.exec("h1", &["python3", "-c", SERVER]).spawn();
    server.wait_for_output("serving");
    let project = Project::new();
    project.state("main.sls", "
        redirected:
          http.query: [{name: 'http://localhost:8000/old'}, {match: 'ok Basic YTpi'}, {username: a}, {password: b}]
        trusted:
          http.query: [{name: 'https://localhost:8443/'}, {status: 200}, {ca_bundle: /cert.pem}]
        unverified:
          http.query: [{name: 'https://localhost:8443/'}, {status: '2..'}, {status_type: pcre}, {verify_ssl: false}]
        untrusted:
          http.query: [{name: 'https://localhost:8443/'}]
        posted:
          http.query: [{name: 'http://localhost:8000/'}, {method: POST}, {data: hello}, {status: [200, 201]}]
        refused:
          http.wait_for_successful_query: [{name: 'http://localhost:1/'}, {wait_for: 1}]
        silent:
          http.wait_for_successful_query: [{name: 'http://localhost:8001/'}, {timeout: 2}]
        late:
          http.wait_for_successful_query: [{name: 'http://localhost:8000/late'}, {status: 200}, {interval: 0.1}]
    ");
    project.on(&lab, &["plan", "main"]).run().assert_exit(2);
    assert!(!lab.exists("h1", "/posted"));

    let running = project.on(&lab, &["apply", "main"]).json().spawn();
    running.wait_for_output(
        "waiting up to 10m until http://localhost:8000/late answers 200: the status was 503",
    );
    lab.sh("h1", "touch /ready");
    let run = running.wait();
    run.assert_failed("h1", &["untrusted", "refused", "silent"]).assert_changed("h1", &[]);
    run.assert_comment("h1", "untrusted", "UnknownIssuer")
        .assert_comment("h1", "refused", "refused");
    run.assert_comment("h1", "silent", "timed out after 2s").assert_comment(
        "h1",
        "silent",
        "no answer within 1s",
    );
    assert_eq!(lab.read("h1", "/posted"), "hello");
    lab.assert_clean();
}

#[test]
fn a_client_certificate_is_presented_and_templates_fetch_files() {
    let Some(lab) = Lab::up(1) else { return };
    lab.sh("h1", "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /key.pem -out /cert.pem -subj /CN=localhost");
    let strict = "context.load_verify_locations('/cert.pem'); context.verify_mode = ssl.CERT_REQUIRED\nsecure.socket =";
    let server =
        lab.exec("h1", &["python3", "-c", &SERVER.replace("secure.socket =", strict)]).spawn();
    server.wait_for_output("serving");
    let project = Project::new();
    project.state("greet.sh", "#!/bin/sh\necho \"$2 $1\"; exit 3").state("main.sls", r#"
        known:
          http.query: [name: 'https://localhost:8443/', status: 200, verify_ssl: false, cert: [/cert.pem, /key.pem]]
        stranger:
          http.query: [name: 'https://localhost:8443/', status: 200, verify_ssl: false]
        {% set ran = salt['cmd.script']('salt://greet.sh', "'a b' c") %}
        {% set page = salt['cp.get_url']('http://localhost:8000/', dest=None) %}
        seen:
          cmd.run:
            - name: echo {{ ran.stdout }} {{ ran.retcode }} {{ page | length }} {{ salt['cp.cache_file']('salt://none') }}
                $(head -1 {{ salt['cp.cache_file']('salt://greet.sh') }})
        "#);
    let run = project.on(&lab, &["apply", "main"]).json().run();
    let seen = run.assert_failed("h1", &["stranger"]).state("h1", "seen");
    assert_eq!(seen["changes"]["stdout"], "c a b 3 600004 False #!/bin/sh");
}
