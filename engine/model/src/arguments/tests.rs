use super::*;

arguments! {
    struct Owner {
        user: Option<String>,
    }
}

arguments! {
    struct Example {
        name: String,
        r#match | pattern: Vec<String>,
        count: u32 = 3,
        owner: Owner,
    }
}

#[test]
fn reads_defaults_aliases_and_groups() {
    let given = Map::new().with("name", 7).with("pattern", "a").with("user", "ann");
    let example = Example::parse(&given).unwrap();
    assert_eq!((example.name.as_str(), example.count), ("7", 3));
    assert_eq!((example.r#match, example.owner.user), (vec!["a".into()], Some("ann".into())));
}

#[test]
fn reports_every_problem() {
    let errors = Example::parse(&Map::new().with("count", "x").with("usr", 1)).unwrap_err();
    let named: Vec<&str> = errors.iter().map(|error| error.argument.as_str()).collect();
    assert_eq!(named, ["name", "count", "usr"]);
    assert!(errors[2].message.ends_with("did you mean `user`?"));
}
