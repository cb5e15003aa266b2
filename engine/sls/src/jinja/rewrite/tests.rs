use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn after(pass: Pass, text: &str) -> String {
    let mut rewritten = Rewritten { text: text.to_owned(), maps: Vec::new() };
    rewritten.next_edit(&mut [pass].into_iter()).into_iter().for_each(|it| rewritten.adopt(it));
    rewritten.text
}

#[test]
fn each_pass_makes_its_one_change() {
    let cases: [(Pass, &str, &str); 17] = [
        (expressions::escapes, r"{{ 'a\/\\/' }}", r"{{ 'a\\/\\/' }}"),
        (
            expressions::method_names,
            "{{ d['get'](k) ~ salt['a.b']() }}",
            "{{ d.get(k) ~ salt['a.b']() }}",
        ),
        (
            expressions::method_names,
            "{{ d.keys is defined }}",
            "{{ d|__attribute('keys') is defined }}",
        ),
        (expressions::unary_plus, "{{ +1 + 2 }}", "{{  1 + 2 }}"),
        (
            expressions::percent,
            "{{ 1 + a * b % c|d * e }}",
            "{{ 1 + (a * b )|__percent( c|d) * e }}",
        ),
        (
            expressions::ordering,
            "{% if not a + 1 < f(b) %}",
            "{% if not (a + 1 )|__compare('<',  f(b)) %}",
        ),
        (expressions::ordering, "{{ 1 < a < 3 }}", "{{ 1 < a < 3 }}"),
        (expressions::literals, "{{ a[0] in [[1], {}] }}", "{{ a[0] in  __own([[1], {}]) }}"),
        (
            statements::salt_tags,
            "{%- import_yaml f as v -%}",
            "{%- import f as v %}{% set v = v|load_yaml -%}",
        ),
        (
            statements::salt_tags,
            "{% load_json as v %}1{% endload %}",
            "{% set v|load_json %}1{% endset %}",
        ),
        (statements::attributes, "{% set a.b.c, d = e.f %}", "{% set a.b.__fields.c, d = e.f %}"),
        (statements::values, "{% set a = 1, 2 %}", "{% set a =  __own((1, 2)) %}"),
        (statements::values, "{% for a in b if c %}", "{% for a in  __iterate((b)) if c %}"),
        (
            statements::imports,
            "{% include f %}",
            "{% with %}{% include  __template(f) %}{% endwith %}",
        ),
        (
            statements::imports,
            "{% from f import a as b %}",
            "{% include '/importer' %}{% set (b,) = __names(__import( f ), 'a') %}",
        ),
        (
            macros::parameters,
            "{% macro m(a=b, b=1) %}{% endmacro %}",
            "{% macro m(a=__undefined, b=1) %}{% set a = a if a is defined else (b) %}\
             {% set b = b %}{% endmacro %}",
        ),
        (
            macros::closures,
            "{% macro m() %}{{ a[1:] }}{% endmacro %}",
            "{% macro m() %}{% if false %}{{ [a] }}{% endif %}{{ a[1:] }}{% endmacro %}",
        ),
    ];
    for (pass, before, expected) in cases {
        assert_eq!(after(pass, before), expected);
    }
}

#[test]
fn text_outside_tags_is_left_alone() {
    let text = "[a] % b {# {{ [1] }} #}{% raw %}{% import_yaml f as v %}{% endraw %}";
    assert_eq!(Rewritten::new(text, None).unwrap().text, text);
}

const KEYWORDS: &str = "set for if do with macro endmacro call endcall import from include extends \
    import_yaml load_yaml endload print profile";
const WORDS: &str = "a é as in is not if import with without context ignore missing defined varargs \
    m(a,b=a) .items ['get'] ( ) [ ] { } , : = % < + - * | 1 'x' '\\/' '\\\n' '\n' \n \n";

fn tag() -> impl Strategy<Value = String> {
    let one_of = |all: &'static str| prop::sample::select(all.split(' ').collect::<Vec<_>>());
    (one_of(KEYWORDS), prop::collection::vec(one_of(WORDS), 0..8), 0..4).prop_map(
        |(keyword, words, kind)| match kind {
            0 => format!("{{{{ {} }}}}", words.join(" ")),
            _ => format!("{{%- {keyword} {} %}}", words.join(" ")),
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn text_keeps_its_line_and_maps_back(tags in prop::collection::vec(tag(), 1..6)) {
        let original: String = tags.iter().map(|tag| format!("{tag}@\n")).collect();
        let rewritten = Rewritten::new(&original, None).unwrap();
        let marks = |text: &str| -> Vec<_> {
            text.match_indices('@').map(|(at, _)| (at, text[..at].matches('\n').count())).collect()
        };
        let mapped = marks(&rewritten.text).into_iter().map(|(at, line)| (rewritten.original_offset(at), line));
        prop_assert_eq!(mapped.collect::<Vec<_>>(), marks(&original));
    }

    #[test]
    fn any_text_is_survived(text in "[{}%#a é'\\\\\n()-]{0,40}") {
        let rewritten = Rewritten::new(&text, None).unwrap();
        prop_assert_eq!(rewritten.text.matches('\n').count(), text.matches('\n').count());
    }
}
