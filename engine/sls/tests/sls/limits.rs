use saltmarsh_model::Map;
use saltmarsh_sls::limits;

use crate::support::{Project, assert_refused, main_sls, scope};

#[test]
fn file_size() {
    assert_refused(&"#".repeat(limits::FILE_BYTES + 1), "larger than the limit of 16 MiB");
}

#[test]
fn nesting_in_yaml() {
    let nested =
        |depth| format!("a: {{test.nop: [x: {}{}]}}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(main_sls(&nested(90)).ids(), ["a"]);
    assert_refused(&nested(200), "limit of 100 levels");
    assert_refused(&nested(100_000), "limit");
    let chained: String = (1..200).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    assert_refused(&format!("a0: &a0 x\n{chained}"), "limit of 100 levels");
}

#[test]
fn alias_expansion() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let text = format!("a0: &a0 lol\n{}", (1..12).map(level).collect::<String>());
    assert_refused(&text, "aliases expand to more than the limit");
}

#[test]
fn recursion_in_templates() {
    for text in [
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% include 'main.sls' %}",
        "{% import 'main.sls' as again %}",
        "{{ salt.slsutil.renderer('salt://main.sls') }}",
        &format!("{{{{ {}1{} }}}}", "(".repeat(500), ")".repeat(500)),
    ] {
        assert_refused(text, "deeper than the limit");
    }
    for link in ["- ", "not ", "1 + ", "a.", "a | "] {
        assert_refused(&format!("{{{{ {}a }}}}", link.repeat(2000)), "limit of 1000 operators");
    }
    assert_refused(&format!("{{% if a %}}{}{{% endif %}}", "{% elif a %}".repeat(2000)), "limit");
}

#[test]
fn includes_of_sls_files() {
    let project = main_sls("include: [s0]");
    for n in 0..=limits::INCLUDE_DEPTH {
        project.write(&format!("states/s{n}.sls"), format!("include: [s{}]", n + 1));
    }
    assert!(project.errors()[0].contains("includes nest deeper than the limit"));
}

#[test]
fn loops() {
    assert_refused("{% for n in range(10**12) %}{% endfor %}", "limit of 2000000 values");
    let body = "{% set discarded %}{{ text }}{% endset %}";
    let text =
        format!("{{% set text = 'x' * 1000000 %}}{{% for n in range(9999) %}}{body}{{% endfor %}}");
    assert_refused(&text, "limit of 20000000 steps");
}

#[test]
fn rendered_size() {
    for text in [
        "{% for n in range(70) %}{{ 'x' * 1000000 }}{% endfor %}",
        "{% set n = namespace(s='x') %}{% for _ in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "{{ 'x'.ljust(10**12) }}",
        "{{ range(100000) | json(indent='x' * 1000000) }}",
        "{{ '%999999999999s' % 1 }}",
        "{{ '{:999999999999}'.format(1) }}",
        "{{ ('x' * 99999).replace('x', 'y' * 99999) }}",
    ] {
        assert_refused(text, "larger than the limit of 64 MiB");
    }
}

#[test]
fn values_built_by_templates() {
    let repeat = |step| {
        format!("{{% set n = namespace(l=[]) %}}{{% for _ in range(999) %}}{step}{{% endfor %}}")
    };
    assert_refused("{% set l = [] %}{% do l.append({'a': l}) %}", "cannot be put inside itself");
    assert_refused(&repeat("{% set n.l = [n.l] %}"), "limit of 100 levels");
    assert_refused(&repeat("{% do n.l.append([]) %}{% set n.l = n.l[0] %}"), "limit of 100 levels");
    assert_refused(&repeat("{% set n.l = [n.l] * 40 %}"), "limit of 2000000 values");
    assert_refused("{{ (',' * 60000000).split(',') }}", "limit of 2000000 values");
    assert_refused("{{ range(30) | permutations | list }}", "limit of 2000000 values");
}

#[test]
fn namespaces_that_never_end() {
    let render = |text: &str| Project::new(&[]).render(text);
    for knot in [
        "{% set n = namespace() %}{% set n.a, n.b = n, n %}",
        "{% set l = [] %}{% set n = namespace(a=l[:] + [l]) %}{% do l.append(n) %}",
        "{% set d = {} %}{% set n = namespace(a=(d,)) %}{% do d.update(a=n) %}",
    ] {
        let uses = "{{ n }} {{ n ~ '' }} {{ [n] | string }} {{ {'a': n} == n }}";
        let shown = "<Namespace {...}>";
        let expected = format!("{shown} {shown} [{shown}] False");
        assert_eq!(render(&format!("{knot}{uses}")).unwrap(), expected, "{knot}");
        assert_refused(&format!("{knot}{{{{ n | json }}}}"), "limit of 100 levels");
        assert_refused(&format!("{knot}{{{{ {{n: 1}} }}}}"), "a key cannot be a mapping");
    }
    let chain = "{% set n = namespace(a=0) %}\
        {% for _ in range(300000) %}{% set n.a = namespace(a=n.a) %}{% endfor %}{{ n }}";
    assert_eq!(render(chain).unwrap(), "<Namespace {...}>");
}

#[test]
fn regex_backtracking() {
    assert_refused(
        r"{{ ('a' * 60 ~ 'b') | regex_match('(a|aa)+\\1c') }}",
        "limit of 1000000 backtracks",
    );
    let linear = Project::new(&[]).render("{{ ('a' * 60 ~ 'b') | regex_match('(a+)+$') }}");
    assert_eq!(linear.unwrap(), "None");
}

#[test]
fn number_of_states() {
    let text = format!("a: {{test.nop: [names: {{{{ range({}) | list }}}}]}}", limits::STATES + 1);
    assert_refused(&text, "limit of 250000 states");
}

#[test]
fn the_longest_chains_fit_the_stack() {
    let length = limits::CHAIN_LENGTH - 1;
    let branches = "{% elif false %}".repeat(length);
    let sum = "n + ".repeat(length);
    let text = format!(
        "{{% set n = 1 %}}{{% if false %}}{branches}{{% else %}}s{{{{ {sum}n }}}}{{% endif %}}: test.nop"
    );
    assert_eq!(main_sls(&text).ids(), ["s1000"]);
}

#[test]
fn memory_of_a_template() {
    let text = "x".repeat(100_000);
    let loops = [
        text.as_str(),
        "{{ big }}",
        "{% do kept.append(big ~ n) %}",
        "{% do kept.append(big.ljust(2000000)) %}",
        "{% set outer.link = namespace(rest=outer.link, text=big ~ n) %}",
    ];
    for body in loops {
        let start = "{% set big, kept, outer = 'x' * 1000000, [], namespace(link=0) %}";
        let text = format!("{start}{{% for n in range(50000) %}}{body}{{% endfor %}}");
        assert_refused(&text, "more memory than the limit of 384 MiB");
    }
    let twice = "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{{ 'x' * 999999 }}{% endmacro %}";
    assert_refused(&format!("{twice}{{{{ m(40) }}}}"), "limit of 64 MiB");
    let doubling = "{% set l = ['x' * 999] %}{% for _ in range(99) %}{% set _ = l.extend(l) %}{% set _ = [l] %}{% endfor %}";
    assert_refused(doubling, "limit of 64 MiB");
}

#[test]
fn text_that_is_gone_again_is_not_held_against_a_template() {
    let text = "{% set big = 'x' * 1000000 %}{% for n in range(500) %}{% if big ~ n %}{% endif %}{% endfor %}a: test.nop";
    assert_eq!(main_sls(text).ids(), ["a"]);
}

#[test]
fn copies_of_arguments() {
    let big = "big: {test.nop: [comment: {{ 'x' * 1000000 }}";
    let names = |count| format!("{big}, names: {{{{ range({count}) | list }}}}]}}");
    assert_eq!(main_sls(&names(20)).ids().len(), 20);
    let users = "{% for n in range(200) %}\ns{{ n }}: {test.nop: [use: [big]]}{% endfor %}";
    let long_id = "? {{ 'x' * 1000000 }}\n: {test.nop: [require_in: [sls: main]]}";
    for text in
        [names(10_000), format!("{big}]}}{users}"), format!("big: test.nop\n{long_id}{users}")]
    {
        assert_refused(&text, "copy more than the limit of 128 MiB");
    }
}

#[test]
fn chains_of_prereq() {
    let chain = |length: usize| {
        let link = |n: usize| format!("s{n}: {{test.nop: [prereq: [s{}]]}}\n", n + 1);
        format!("{}s{length}: test.nop", (0..length).map(link).collect::<String>())
    };
    assert_eq!(main_sls(&chain(1000)).ids().len(), 1001);
    assert_refused(&chain(1001), "chain of `prereq` is longer than the limit of 1000");
}

#[test]
fn includes_of_pillar_files() {
    let twice = |first: &str, second: &str, last: &str| {
        let project = Project::new(&[]);
        project.write("pillar/top.sls", "base: {'*': [i0]}");
        project.write("pillar/i40.sls", last);
        for n in 1..=40 {
            let text = format!("include: [i{n}: {first}, i{n}: {second}]");
            project.write(&format!("pillar/i{}.sls", n - 1), text);
        }
        project.tree().pillar(&scope(), &Map::new()).map_err(|faults| format!("{faults:?}"))
    };
    assert_eq!(twice("{}", "{}", "x: 1"), Ok(Map::new().with("x", 1)));
    let big = "x: {{ 'x' * 1000000 }}";
    let nested = twice("{key: a}", "{key: b}", big).unwrap_err();
    assert!(nested.contains("expand to more than the limit of 256 MiB"), "{nested}");
    let [left, right] =
        ["a", "b"].map(|it| format!("{{defaults: {{way: {it}{{{{ way | default }}}}}}}}"));
    let repeated = twice(&left, &right, "").unwrap_err();
    assert!(repeated.contains("limit of 10000 files that are rendered again"), "{repeated}");
}
