use std::path::Path;
use std::time::Duration;

use saltmarsh_model::Map;

use crate::{assert_refused, hosts, ids, load};

#[test]
fn every_key_arrives() {
    let all = hosts(
        "web: &web
  host: 192.0.2.1
  user: admin
  port: '2222'
  priv: ~/.ssh/fleet
  ssh_options: [ProxyJump=gate]
  identities_only: true
  tty: true
  timeout: 7
  sudo: yes
  sudo_user: deploy
  thin_dir: /opt/runner
  grains: {role: web}
  minion_opts: {grains: {role: other, rack: 4}}
  mine_functions: {network.ip_addrs: []}
  groups: front
db: {<<: *web, priv: agent-forwarding}",
    );
    let (web, access) = (&all[0], &all[0].access);
    assert_eq!((access.destination.as_str(), access.port), ("192.0.2.1", Some(2222)));
    assert_eq!(
        (access.user.as_deref(), access.sudo_user.as_deref()),
        (Some("admin"), Some("deploy"))
    );
    let home = std::env::var("HOME").unwrap_or_else(|_| "~".into());
    assert_eq!(access.identity_file, Some(Path::new(&home).join(".ssh/fleet")));
    assert_eq!(access.ssh_options, ["ProxyJump=gate", "IdentitiesOnly=yes"]);
    assert_eq!((access.connect_timeout, access.sudo), (Some(Duration::from_secs(7)), true));
    assert_eq!(access.runner_folder.as_deref(), Some("/opt/runner"));
    assert_eq!(web.grains, Map::new().with("role", "web").with("rack", 4));
    assert_eq!((web.mine_functions.len(), web.groups.join(" ")), (1, "front".into()));
    assert_eq!((&all[1].access.identity_file, all[1].access.port), (&None, Some(2222)));
}

#[test]
fn short_forms_keep_the_files_order() {
    let all =
        hosts("z: 192.0.2.1\na: ann@corp@gate\nbare:\n7: {host: bob@h, user: eve}\nv6: 'fd00::1'");
    let found: Vec<_> =
        all.iter().map(|it| (it.access.user.as_deref(), it.access.destination.as_str())).collect();
    assert_eq!(ids(&all), ["z", "a", "bare", "7", "v6"]);
    let users = [None, Some("ann@corp"), None, Some("eve"), None];
    assert_eq!(
        found,
        Vec::from_iter(users.into_iter().zip(["192.0.2.1", "gate", "bare", "h", "fd00::1"]))
    );
}

#[test]
fn odd_ids_are_data() {
    for id in ["a b", "it's \"x\"", "two\nlines", "-oProxyCommand=x", "$(id)", "a=b", "all", "[x]"]
    {
        let text = format!("{}: {{host: h}}", serde_json::to_string(id).unwrap());
        assert_eq!(ids(&hosts(&text)), [id]);
    }
}

#[test]
fn editors_make_no_difference() {
    let plain = "büro:\n  host: 192.0.2.1\n  grains:\n    city: Zürich\n";
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        plain.replace('\n', "\r\n").into_bytes(),
        plain.replace('\n', "  \n").into_bytes(),
        format!("\u{feff}{plain}").into_bytes(),
        format!("# fleet\n---\n{plain}...\n").into_bytes(),
        format!("#!jinja|yaml\n{plain}").into_bytes(),
        utf16,
    ];
    for bytes in variants {
        let found = load(&[("hosts", &bytes)]).unwrap();
        assert_eq!(format!("{found:?}"), format!("{:?}", hosts(plain)));
    }
}

#[test]
fn a_roster_may_be_a_template() {
    let roster = b"{% import_yaml 'sizes.yaml' as sizes %}
{% for n in range(sizes.web) %}
web{{ n }}: 192.0.2.{{ n + 1 }}
{% endfor %}";
    let all = load(&[("roster", roster), ("sizes.yaml", b"web: 2")]).unwrap();
    assert_eq!(
        (ids(&all), all[1].access.destination.as_str()),
        (vec!["web0", "web1"], "192.0.2.2")
    );
}

#[test]
fn mistakes_are_shown_where_they_are() {
    assert_refused(&[
        ("a:\n  host: h\n  usr: x", 3, "did you mean `user`?"),
        ("a:\n  hosts: h", 2, "did you mean `host`?"),
        ("a:\n  host: h\n  passwd: x", 3, "ssh-copy-id"),
        ("a:\n  tty: often", 2, "true or false"),
        ("a:\n  port: 70000", 2, "65535"),
        ("a:\n  port: 0", 1, "65535"),
        ("a:\n  sudo: maybe", 2, "true or false"),
        ("a:\n  thin_dir: here", 1, "absolute"),
        ("a:\n  minion_opts:\n    master: m", 3, "`master` is not supported"),
        ("a: h\nb: ''", 2, "address is empty"),
        ("a: h\nb: 5", 2, "expected an address"),
        ("a: h\nno: h", 2, "in quotes"),
        ("1: h\n'1': h", 2, "twice"),
        ("a: h\na: g", 2, "`a`"),
        ("a:\n\thost: h", 2, "tab"),
        ("{% set x = 1 %}\na:\n  prot: {{ x }}", 3, "did you mean `port`?"),
        ("a: {{ nowhere }}", 1, "nowhere"),
    ]);
}

#[test]
fn all_mistakes_are_reported_and_no_password_is() {
    let problems = load(&[("hosts", b"a: {passwd: hunter2, port: x}\nb: {usr: u}")]).unwrap_err();
    assert_eq!(problems.lines().count(), 3, "{problems}");
    assert!(!problems.contains("hunter2"));
}
