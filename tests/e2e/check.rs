//! `check`: what it cannot know without a host, and its migration report.

use serde_json::json;

use crate::support::Project;

const CHAINED: &str = "
    {% set who = salt['group.info']('staff').get('members')[0] %}
    shown: {test.nop: [name: \"{{ salt['user.info'](who).get('uid') }}\"]}";

/// The hosts do not exist, and `check` must not need them to.
fn fleet(top: &str) -> Project {
    let project = Project::new();
    project.write("roster", "[all]\na\nb\nc\nd\n").state("top.sls", top);
    project.state("fine.sls", "fine: test.nop").state("chained.sls", CHAINED);
    project
}

#[test]
fn what_follows_a_stand_in_is_not_checked_and_hides_no_error() {
    let project = fleet("base: {}");
    let check = |names: &str| project.local(&["check"]).args(names.split(',')).run();
    check("chained").assert_exit(0).assert_says("0 errors, 0 warnings, 1 not checked");

    project
        .state("undefined.sls", "{{ pillar.nope }}")
        .state("slip.sls", "x: {test.nop: [nmae: x]}");
    check("chained,undefined,slip")
        .assert_exit(3)
        .assert_says("2 errors, 0 warnings, 1 not checked");

    project.state("template", "{{ salt['cmd.run']('id').split()[1] }}").state(
        "main.sls",
        "
        {% if salt['file.file_exists']('/etc/passwd') %}
        conditional: test.nop
        {% endif %}
        $ROOT/a: {file.managed: [mode: '{{ salt['cmd.run']('echo 644') }}x']}
        ",
    );
    project.state("other.sls", "
        $ROOT/b: {file.managed: [source: 'salt://template', template: jinja, require: [conditional]]}");
    check("main,other").assert_exit(0).assert_says("3 not checked");

    project.state("main.sls", "{{ salt['cmd.run']('id') | nofilter }}");
    check("main").assert_exit(3).assert_says("1 error");
}

#[test]
fn a_pillar_that_needs_the_host_and_a_grain_that_only_the_host_has_are_not_checked() {
    let project = fleet("base: {'*': [fine]}");
    project.state("fine.sls", "{{ grains['roles'][0] }}: test.nop");
    project.with_roots(&["check", "fine"]).run().assert_exit(0).assert_says("1 not checked");
    project.local(&["check", "fine"]).run().assert_exit(3);

    project.common_pillar("it: {{ salt['cmd.run']('id').split()[1] }}");
    let check = project.with_roots(&["check", "fine"]).json().run().assert_exit(0).json();
    assert_eq!(check["problems"][0]["checked"], false);
    assert_eq!(check["migration"]["not_checked"], json!(["a", "b", "c", "d"]));
}

#[test]
fn a_file_in_the_roots_can_be_named_by_its_absolute_path() {
    let project = Project::new();
    let facts = project.pillar("facts.sls", "give: web").path("pillar/facts.sls");
    let top = format!("base: {{'*': [{{{{ salt.slsutil.renderer({facts:?}).give }}}}]}}");
    project.pillar("top.sls", &top).pillar("web.sls", "role: web");
    let check = project.state("main.sls", "{{ pillar.role }}: test.nop").local(&["check", "main"]);
    check.run().assert_exit(0).assert_says("0 errors, 0 warnings\n1 of 1 host can run");
}

#[test]
fn the_report_ranks_what_stops_hosts() {
    let project = fleet("base: {a: [fine], b: [chained], c: [broken, lacking], d: [lacking]}");
    project.state("broken.sls", "{{ 1 | nofilter }}");
    project.state("lacking.sls", "x: no.such\ny: no.such");
    let check = project.with_roots(&["check"]);
    let text = check.run();
    text.assert_exit(3);
    assert_eq!(
        text.stdout,
        "3 errors, 0 warnings, 1 not checked\n\
         1 of 4 hosts can run: a\n\
         1 of 4 hosts may run, but could not be checked in full: b\n\
         2 of 4 hosts cannot run: c, d\n  \
         2 hosts  there is no state function `no.such` (states/lacking.sls:1 and 1 more)\n  \
         1 host   there is no filter `nofilter` (states/broken.sls:1)\n"
    );
    let report = check.json().run().json()["migration"].take();
    assert_eq!([&report["can_run"], &report["cannot_run"]], [&json!(["a"]), &json!(["c", "d"])]);
    assert_eq!(report["obstacles"][1]["hosts"], json!(["c"]));
}

#[test]
fn a_file_that_the_sls_does_not_use_is_not_blamed() {
    let project = Project::new();
    project.state("other.sls", "#!mako\nx: test.nop").state("main.sls", "shown: test.nop");
    project.local(&["check", "main"]).run().assert_exit(0).assert_never_says("other.sls");
}
