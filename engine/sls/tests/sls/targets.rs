use saltmarsh_model::Value;
use saltmarsh_sls::{Facts, Target, yaml};

fn facts() -> Facts {
    let map = |text| match yaml::load(text, "test").unwrap() {
        Value::Map(map) => map.into(),
        other => panic!("{other}"),
    };
    Facts {
        id: "web1.example".into(),
        groups: vec!["front".into()],
        grains: map("{os: Debian, roles: [web], ipv4: [10.1.2.3], nic: {eth0: {mac: 'aa:bb'}}}"),
        pillar: map("{site: {rack: 12}}"),
    }
}

#[test]
fn each_matcher_hits_and_misses() {
    for (hit, miss) in [
        ("web*", "web"),
        ("front", "back"),
        ("N@front", "N@web1.example"),
        ("L@db,web1.example", "L@web1"),
        ("E@(db|web)\\d", "E@example"),
        ("G@os:deb*", "G@os:deb"),
        ("G@roles:web", "G@roles:db"),
        ("G@nic:eth0:mac:aa:bb", "G@nic:eth1:*"),
        ("G@nic:*:mac:aa*", "G@nic:*:mac:bb*"),
        ("G|@nic|eth0", "G|@nic|eth1"),
        ("P@os:(Debian|Ubuntu)", "P@os:bian"),
        ("I@site:rack:12", "I@site:rack:1"),
        ("J@site:rack:1", "J@site:rack:2"),
        ("S@10.0.0.0/8", "S@10.1.2.4"),
        ("(db* or E@(web)) and not back", "web* not front"),
    ] {
        assert!(Target::parse(hit).unwrap().matches(&facts()), "{hit}");
        assert!(!Target::parse(miss).unwrap().matches(&facts()), "{miss}");
    }
}

#[test]
fn a_malformed_target_is_an_error_and_not_a_miss() {
    let deep = "( ".repeat(5000);
    for text in
        ["", "a b", "a and", "or a", "( a", "a )", "G@os", "G@", "X@a", "E@[", "S@10.0.0/8", &deep]
    {
        assert!(Target::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_target_is_decided_from_partial_facts_where_it_can_be() {
    let facts = saltmarsh_sls::Facts { id: "web1".into(), ..Default::default() };
    let decide =
        |text| Target::parse(text).unwrap().decide(&facts, &|grain| grain == "roles", false);
    assert_eq!(decide("db* and G@os:Debian"), Some(false));
    assert_eq!(decide("web* or I@b:c"), Some(true));
    assert_eq!(decide("web* and not G@roles:db"), Some(true));
    for open in ["web* and G@os:Debian", "db* or not S@::1", "I@b:c"] {
        assert_eq!(decide(open), None, "{open}");
    }
}
