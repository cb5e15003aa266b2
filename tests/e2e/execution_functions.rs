//! The registry of execution functions: its docs, and the stand-ins that `check` uses.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Finished, Lab, Project};

/// Calls that succeed on a lab host. Every function with a stand-in must have one.
const CALLS: &str = "
cmd.has_exec('sh'); cmd.which('sh'); cmd.run('true'); cmd.shell('true'); cmd.run_stdout('true')
cmd.run_stderr('true'); cmd.retcode('true'); cmd.run_all('true')
cp.store('a', 'b'); cmd.run_script('true'); nginx.version()
dnsutil.A('h1'); file.path_exists_glob('/etc/pass*'); mine.sent('none')
dig.A('h1'); dig.AAAA('h1'); environ.get('PATH'); environ.get('UNSET', 1); etcd.data_owner('/none')
etcd.leftovers('/none'); etcd.space('/none')
file.check_hash('/etc/passwd', 'md5=' ~ '0' * 32); file.contains('/etc/passwd', 'root')
file.contains_regex('/etc/passwd', 'r'); file.directory_exists('/'); file.file_exists('/')
file.find('/etc/passwd'); file.get_group('/'); file.get_hash('/etc/passwd'); file.get_mode('/')
file.get_user('/'); file.is_link('/'); file.read('/etc/passwd'); file.read('/etc/passwd', True)
file.readdir('/'); file.readlink('/proc/self'); file.search('/etc/passwd', 'r'); file.stats('/')
file.stats('/etc/passwd', 'md5'); group.info('root'); mount.swaps(); network.connect('h1', 22)
network.get_hostname(); network.interface_ip('lo'); network.interfaces(); network.main_address()
network.ip_addrs(); network.ipaddrs(); network.ip_addrs6(include_loopback=True)
network.ipaddrs6(include_loopback=True); pkg.list_pkgs(); pkg.version('bash')
pkg.version_cmp('1.10', '1.9')
pkg.version('bash', 'sed'); pkg.version('ba*'); pkg.version('bash', versions_as_list=True)
service.available('ssh'); service.enabled('ssh'); service.status('ssh')
user.list_users(); user.info('root'); user.list_groups('root'); user.primary_group('root')
x509.describe_key('/tmp/key'); x509.get_public_key('/tmp/key')
x509.sign('/tmp/key', 'a' | to_bytes)";

/// Writes a value as JSON, with the name of its type in place of each scalar.
const SHAPE: &str = r#"{% macro shape(it) -%}
{%- if it is mapping -%}
  { {%- for key, value in it.items() %}"{{ key }}":{{ shape(value) }},{% endfor %}"":0}
{%- elif it is list -%}[{% for item in it[:1] %}{{ shape(item) }}{% endfor %}]
{%- elif it is none %}"none"{% elif it is boolean %}"boolean"{% elif it is integer %}"integer"
{%- elif it is float %}"float"{% elif it is string and it == it ~ '' %}"text"{% else %}"bytes"
{%- endif %}{% endmacro %}
"#;

fn shapes(run: &Finished) -> BTreeMap<usize, Value> {
    let logged = run.stderr.lines().filter_map(|line| line.split_once("SHAPE ")?.1.split_once(' '));
    let parse = |(call, shape): (&str, &str)| {
        Some((call.parse().ok()?, serde_json::from_str(shape).expect(shape)))
    };
    logged.filter_map(parse).collect()
}

/// Whatever the stand-in has, the real answer has with the same type.
fn fits(stand_in: &Value, real: &Value) -> bool {
    match (stand_in, real) {
        (Value::Object(own), Value::Object(real)) => {
            own.iter().all(|(key, it)| real.get(key).is_some_and(|real| fits(it, real)))
        }
        (Value::Array(own), Value::Array(real)) => own.iter().zip(real).all(|(a, b)| fits(a, b)),
        _ => stand_in == real,
    }
}

#[test]
fn every_stand_in_has_the_type_of_the_real_answer() {
    let project = Project::new();
    let calls: Vec<&str> = CALLS.trim().split(['\n', ';']).map(str::trim).collect();
    let declared = project.saltmarsh(&["doc", "functions"]).json().run().assert_exit(0).json();
    for (name, _) in
        declared.as_object().unwrap().iter().filter(|it| it.1.get("stand_in").is_some())
    {
        assert!(
            calls.iter().any(|call| call.starts_with(&format!("{name}("))),
            "{name} has no call"
        );
    }
    let log = |(number, call)| {
        format!("{{% do salt.log.warning('SHAPE {number} ' ~ shape(salt.{call})) %}}\n")
    };
    let main = SHAPE.to_owned() + &calls.iter().enumerate().map(log).collect::<String>();
    project.write_bytes("states/main.sls", main.as_bytes());
    project.state("key.sls", "/tmp/key: {x509.private_key_managed: [algo: ec]}");
    let stand_ins = shapes(project.local(&["check", "main"]).run().assert_exit(0));
    assert_eq!(stand_ins.len(), calls.len());

    let Some(lab) = Lab::with_systemd(1) else { return };
    lab.stock(&["nginx"]);
    lab.sh("h1", "apt-get install -qq -y --no-install-recommends nginx");
    project.on(&lab, &["apply", "key"]).run().assert_exit(0);
    let real = shapes(project.on(&lab, &["plan", "main"]).run().assert_exit(0));
    for (number, call) in calls.iter().enumerate() {
        let (stand_in, real) = (&stand_ins[&number], &real[&number]);
        assert!(fits(stand_in, real), "{call}: {stand_in} stands in for {real}");
    }
}

#[test]
fn check_accepts_what_templates_do_with_real_answers() {
    let project = Project::new();
    project.state(
        "main.sls",
        "{{ salt['network.ipaddrs']()[0] }}-{{ salt['user.info']('root').uid + 1 }}: test.nop",
    );
    project.local(&["check", "main"]).run().assert_exit(0).assert_says("0 errors");
}

#[test]
fn doc_explains_an_execution_function() {
    let doc = |topic| Project::new().saltmarsh(&["doc", topic]).run();
    doc("pillar.get")
        .assert_exit(0)
        .assert_says("pillar.get(key, default?")
        .assert_says("controller");
    doc("dig.A").assert_says("dig.A(host)").assert_says("192.0.2.1");
    doc("service.restart").assert_says("only `module.run`");
    doc("mine").assert_says("mine.get(");
    doc("cmd.run").assert_says("creates").assert_says("cmd.run(cmd, cwd?");
    doc("salt.cmd.run").assert_never_says("creates").assert_says("cmd.run(cmd, cwd?");
    doc("pilar.get").assert_exit(3).assert_says("did you mean `pillar.get`?");
}
