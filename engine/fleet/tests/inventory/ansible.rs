use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use saltmarsh_fleet::inventory::{Inventory, Listing};
use saltmarsh_secrets::Vault;
use serde_json::{Value, json};

use crate::{assert_refused, hosts, ids, load};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inventory/ansible_samples");

/// The hosts of a group and of all groups below it, in the output of `ansible-inventory --list`.
fn members<'a>(listing: &'a Value, group: &str) -> Vec<&'a str> {
    let names =
        |key| listing[group][key].as_array().into_iter().flatten().filter_map(Value::as_str);
    names("hosts").chain(names("children").flat_map(|child| members(listing, child))).collect()
}

fn assert_as_recorded(inventory: &str, recorded: &str) {
    let listing = std::fs::read(format!("{SAMPLES}/recorded/{recorded}.json")).unwrap();
    let listing: Value = serde_json::from_slice(&listing).unwrap();
    let mut groups = BTreeMap::<&str, BTreeSet<&str>>::new();
    for group in listing.as_object().unwrap().keys() {
        for host in members(&listing, group) {
            groups.entry(host).or_default().insert(group);
        }
    }
    let all = Inventory::load(&Path::new(SAMPLES).join(inventory)).unwrap().hosts;
    assert_eq!(BTreeSet::from_iter(ids(&all)), groups.keys().copied().collect());
    for host in &all {
        let variables = serde_json::to_value(saltmarsh_model::Value::from(host.variables.clone()));
        assert_eq!(variables.unwrap(), listing["_meta"]["hostvars"][&host.id], "{}", host.id);
        let found: BTreeSet<_> = host.groups.iter().map(String::as_str).collect();
        assert_eq!(found, groups[host.id.as_str()], "{}", host.id);
    }
}

#[test]
fn ini_reads_as_in_ansible() {
    assert_as_recorded("hosts-ini", "hosts-ini");
}

#[test]
fn yaml_reads_as_in_ansible() {
    assert_as_recorded("hosts-yaml", "hosts-yaml");
}

#[test]
fn a_saved_listing_is_an_inventory() {
    assert_as_recorded("recorded/hosts-ini.json", "hosts-ini");
}

#[test]
fn variables_expand_as_in_ansible() {
    let samples = Path::new(SAMPLES);
    let vault = Vault::new("".into(), None, false, Arc::default());
    let vault = Arc::new(vault.with_ansible_password_file(Some(samples.join("expanded/password"))));
    // The listing has `__ansible_unsafe` and `__ansible_vault` where the files have tags.
    for inventory in ["expanded/hosts", "recorded/expanded-listing.json"] {
        let hosts = Listing::load(&samples.join(inventory), &vault).unwrap().inventory.hosts;
        assert_eq!(hosts.len(), 3);
        for host in hosts {
            let recorded = std::fs::read(format!("{SAMPLES}/recorded/expanded-{}.json", host.id));
            let recorded: Value = serde_json::from_slice(&recorded.unwrap()).unwrap();
            assert_eq!(json!(host.variables), recorded, "{} in {inventory}", host.id);
            if host.id == "web2" {
                let access = json!([host.access.destination, host.access.port]);
                assert_eq!(access, json!(["web2-mgt.example.org", 2222]));
            }
        }
    }
    let whole = Listing::load(&samples.join("hosts-vaulted"), &vault).unwrap();
    assert!(!whole.inventory.hosts.is_empty());
}

#[test]
fn connection_variables_say_how_to_connect() {
    let all = hosts(
        "z:2200 ansible_host=192.0.2.1 ansible_user=ann ansible_become=yes ansible_become_user=app\r
here ansible_connection=local\r
[all:vars]\r
ansible_port=22\r
ansible_ssh_private_key_file=/keys/fleet\r
ansible_ssh_common_args=-J gate -o 'SetEnv A=b' -oUser=x -C\r\n",
    );
    let access = &all[0].access;
    assert_eq!(ids(&all), ["z", "here"]);
    assert_eq!(
        json!([access.destination, access.user, access.port, access.sudo, access.sudo_user]),
        json!(["192.0.2.1", "ann", 2200, true, "app"])
    );
    assert_eq!(access.identity_file, Some("/keys/fleet".into()));
    assert_eq!(access.ssh_options, ["ProxyJump=gate", "SetEnv A=b", "User=x", "Compression=yes"]);
    assert_eq!((access.local, all[1].access.local), (false, true));
}

#[test]
fn mistakes_are_shown_where_they_are() {
    assert_refused(&[
        ("[web]\nw1\n[wbe:vars]\na=1", 3, "did you mean `web`?"),
        ("[site:children]\nweb", 2, "no section [web]"),
        ("[web:var]\na=1", 1, ":vars or :children"),
        ("[web servers]", 1, "one word"),
        ("[web]\nw1 stray", 2, "expected name=value"),
        ("[web]\nuser=ann", 2, "[web:vars]"),
        ("[web]\nw1 a='open", 2, "quote"),
        ("[web]\nw1:ssh", 2, "port number"),
        ("[web]\nw[5:1]", 2, "backwards"),
        ("[web]\nw[1:5:0]", 2, "step"),
        ("[web]\nw[01:100]", 2, "same number of digits"),
        ("[web]\nw[1:999][1:999]", 2, "too many hosts"),
        ("[web]\nw[0:18446744073709551615]", 2, "too many hosts"),
        ("[a]\nh\n[a:children]\na", 4, "its own children"),
        ("h\n[all:vars]\nansible_connection=winrm", 3, "only `ssh` and `local`"),
        ("h ansible_become_method=su", 1, "only `sudo`"),
        ("h ansible_ssh_extra_args=-tt", 1, "`-tt` is not supported"),
        ("all:\n  hosts:\n    h:\n      ansible_host: '{{ ip }}'", 4, "undefined"),
        ("h a='{{ b }}' b='{{ a }}'", 1, "circle: a -> b -> a"),
        ("all:\n  hosts:\n  childern:", 3, "did you mean `children`?"),
        ("all:\n  hosts:\n    h: 192.0.2.1", 3, "a mapping of variables"),
        ("plugin: amazon.aws.aws_ec2", 1, "ansible-inventory"),
    ]);
}

#[test]
fn a_fault_in_a_groups_file_is_reported_once() {
    let with_group_file = |text| load(&[("hosts", b"w[1:50]"), ("group_vars/all.yml", text)]);
    let problems = with_group_file(b"a: 1\nansible_port: ssh").unwrap_err();
    assert!(problems.starts_with("group_vars/all.yml:2: `ansible_port`"), "{problems}");
    assert_eq!(problems.lines().count(), 1);
    assert!(with_group_file(b"$ANSIBLE_VAULT;1.1;AES256\n3030").unwrap_err().contains("Vault"));
}

#[test]
fn a_host_name_cannot_lead_out_of_host_vars() {
    let files: [(&str, &[u8]); 3] =
        [("hosts", b"../outside"), ("host_vars/other", b""), ("outside.yml", b"leaked: true")];
    assert!(load(&files).unwrap()[0].variables.is_empty());
}

#[test]
fn ranges_cannot_exhaust_memory() {
    let long = "x".repeat(1_000_000);
    let too_much = "take more than the limit of 256 MiB";
    assert_refused(&[
        ("w[1:100001]", 1, "the limit is 100000"),
        (&format!("w[1:99999]{long}"), 1, "longer than the limit of 1024 bytes"),
        (&format!("w[1:99999] note={long}"), 1, too_much),
        (&format!("w[1:999]\n[all:vars]\nnote={long}"), 1, too_much),
        ("w[1:999]\n[all:vars]\nnote={{ 'x' * 10000000 }}", 3, too_much),
    ]);
    assert_eq!(hosts(&format!("w[1:9]\n[all:vars]\nnote={long}")).len(), 9);
}
