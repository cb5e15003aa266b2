use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use saltmarsh_model::{Map, RequisiteKind, Value};
use saltmarsh_sls::{Facts, Target, json, yaml};

use crate::support::main_sls;

fn text() -> impl Strategy<Value = String> {
    let tricky =
        select(vec!["yes", "~", "010", "1:30", "1.5", "<<", "---", "- a", "a: b", "2024-01-01"]);
    prop_oneof![tricky.prop_map(String::from), "[a #:,'\"\\\\\n\té?\\[{-]{0,6}", "[a-z ]{70,140}"]
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-99..99, -9..20)
            .prop_map(|(digits, power)| format!("{digits}e{power}").parse::<f64>().ok().into()),
        text().prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            vec((text(), inner), 0..4).prop_map(|entries| Map::from_iter(entries).into()),
        ]
    })
}

/// An expression, and whether it matches the host `yes`.
fn target() -> impl Strategy<Value = (String, bool)> {
    let terms =
        vec![("y*", true), ("L@a,yes", true), ("E@(n|y)", true), ("no", false), ("G@a:b", false)];
    select(terms).prop_map(|(text, truth)| (text.to_owned(), truth)).prop_recursive(
        4,
        20,
        3,
        |inner| {
            (inner.clone(), inner.clone(), inner, 0..3).prop_map(
                |((a, x), (b, y), (c, z), shape)| match shape {
                    0 => (format!("( {a} or {b} and {c} )"), x || y && z),
                    1 => (format!("(not {a} and {b})"), !x && y),
                    _ => (format!("not {a}"), !x),
                },
            )
        },
    )
}

const KINDS: [&str; 7] =
    ["require", "watch", "onchanges", "onfail", "require_in", "watch_in", "onfail_any"];
const ORDERS: [&str; 6] = ["null", "first", "last", "-1", "3", "20000"];

/// State `n` may only come after states with lower numbers, so there is no cycle.
fn tree(orders: &[&str], edges: &[(usize, usize, &str)]) -> String {
    let state = |n: usize| {
        let lists = KINDS.map(|kind| {
            let ends = edges.iter().filter(|edge| edge.2 == kind);
            let ends = ends.map(
                |&(early, late, _)| {
                    if kind.ends_with("_in") { (early, late) } else { (late, early) }
                },
            );
            let others: Vec<_> =
                ends.filter(|end| end.0 == n).map(|end| format!("s{}", end.1)).collect();
            format!("{kind}: [{}]", others.join(", "))
        });
        format!("s{n}: {{test.nop: [order: {}, {}]}}\n", orders[n], lists.join(", "))
    };
    (0..orders.len()).rev().map(state).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn yaml_reads_back_what_it_wrote(value in value(), flow in any::<Option<bool>>()) {
        let text = yaml::dump(&value, &Map::new().with("default_flow_style", flow)).unwrap();
        prop_assert_eq!(yaml::load(&text, "test"), Ok(value), "{}", text);
    }

    #[test]
    fn json_reads_back_what_it_wrote(value in value()) {
        prop_assert_eq!(json::load(&json::dump(&value, &Map::new()).unwrap()), Ok(value));
    }

    #[test]
    fn any_yaml_loads_or_has_a_place(text in "[a1 \n\t:&*!<|>'\"#?,é\\[\\]{}-]{0,30}") {
        if let Err(error) = yaml::load(&text, "test") {
            prop_assert!((1..=text.split('\n').count()).contains(&(error.labels[0].location.line as usize)));
        }
    }

    #[test]
    fn targets_follow_boolean_logic((text, truth) in target()) {
        let facts = Facts { id: "yes".into(), ..Facts::default() };
        prop_assert_eq!(Target::parse(&text).unwrap().matches(&facts), truth, "{}", text);
    }

    #[test]
    fn any_target_parses_or_is_explained(text in "(and|or|not|[GPELSé]@|[ ():*\\\\a\\[]){0,10}") {
        match Target::parse(&text) {
            Ok(target) => {
                let negated = Target::parse(&format!("not ( {text} )")).unwrap();
                prop_assert_ne!(negated.matches(&Facts::default()), target.matches(&Facts::default()));
            }
            Err(message) => prop_assert!(message.contains("target") || message.contains('`')),
        }
    }

    #[test]
    fn the_order_honours_every_edge_and_never_varies(
        orders in vec(select(&ORDERS[..]), 10),
        pairs in vec((0..10_usize, 0..10_usize, select(&KINDS[..])), 0..20),
    ) {
        let edges: Vec<_> = pairs.into_iter().filter(|(early, late, _)| early < late).collect();
        let project = main_sls(&tree(&orders, &edges));
        let chunks = project.compile().unwrap().chunks;
        prop_assert_eq!(chunks.len(), orders.len());
        let place = |n: usize| chunks.iter().position(|chunk| chunk.id == format!("s{n}")).unwrap();
        for (early, late, kind) in edges {
            prop_assert!(place(early) < place(late));
            let is_kind = |it: RequisiteKind| it.keyword() == kind.trim_end_matches("_in");
            let requisites = &chunks[place(late)].requisites;
            prop_assert!(requisites.iter().any(|it| it.target == place(early) && is_kind(it.kind)));
        }
        prop_assert_eq!(project.compile().unwrap().chunks, chunks);
    }
}
