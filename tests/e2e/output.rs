//! What an admin sees, and the exit codes.

use crate::support::Project;

const ESCAPE: &str = "\x1b";

fn project_with_a_change() -> Project {
    let project = Project::new();
    project.write("root/motd", "old line\n").state(
        "main.sls",
        "
        motd: {file.managed: [name: $ROOT/motd, contents: new line]}
        already-fine: {file.directory: [name: $ROOT]}
    ",
    );
    project
}

/// Whether `text` sets a colour, as opposed to moving the cursor or making text bold.
fn has_colour(text: &str) -> bool {
    let sequences = text.split("\x1b[").skip(1).filter_map(|rest| rest.split_once('m'));
    let mut codes = sequences.flat_map(|(codes, _)| codes.split(';')).flat_map(str::parse::<u8>);
    codes.any(|code| matches!(code, 30..=38 | 40..=48 | 90..=107))
}

#[test]
fn a_pipe_gets_a_plain_diff_without_the_unchanged_states() {
    let run = project_with_a_change().local(&["apply", "main"]).run();
    run.assert_exit(0).assert_never_says(ESCAPE).assert_never_says("\r");
    assert!(run.stdout.contains("-old line") && run.stdout.contains("+new line"), "{run}");
    assert!(!run.stdout.contains("already-fine"), "{run}");
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let project = project_with_a_change();
    let plan = project.local(&["plan", "main"]).in_terminal();
    let coloured = plan.run();
    assert!(has_colour(&coloured.assert_exit(2).stdout), "{coloured}");
    let plain = plan.env("NO_COLOR", "1").run();
    assert!(!has_colour(&plain.assert_says("+new line").stdout), "{plain}");
}

#[test]
fn a_hosts_control_characters_never_reach_the_terminal() {
    let project = Project::new();
    project.write("root/file", "\x1b]0;title\x07\n").state(
        "main.sls",
        r#"
        "id\e]0;title\a":
          cmd.run:
            - name: printf 'seen\033]0;title\007\010\302\233' | tee /dev/stderr; false
        diff: {file.managed: [name: $ROOT/file, contents: plain]}
    "#,
    );
    let run = project.local(&["apply", "main"]).in_terminal().run();
    run.assert_exit(1).assert_says("seen");
    for raw in ["\x1b]", "\x07", "\x08", "\u{9b}"] {
        run.assert_never_says(raw);
    }
}

#[test]
fn the_summary_starts_with_the_root_failure_and_counts_what_it_blocked() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        the-cause: {cmd.run: [name: 'echo disk on fire >&2; exit 9']}
        second: {cmd.run: [name: 'true', require: [cmd: the-cause]]}
        third: {cmd.run: [name: 'true', require: [cmd: second]]}
        bystander: {cmd.run: [name: 'true']}
    ",
    );
    let run = project.local(&["apply", "main"]).run();
    run.assert_exit(1).assert_says("disk on fire");
    let (_, summary) = run.stdout.rsplit_once("bystander").unwrap();
    let cause = summary.find("the-cause").expect("the summary names the cause");
    assert!(summary.find("third").is_none_or(|blocked| cause < blocked), "{run}");
    assert!(summary.contains("2 blocked"), "{run}");
}

#[test]
fn exit_codes_follow_the_contract() {
    let project = project_with_a_change();
    project
        .state("fails.sls", "a: test.fail_without_changes")
        .state("broken.sls", "a: {{ nowhere }}");
    let table: [(&[&str], _); 9] = [
        (&["plan", "main"], 2),
        (&["apply", "main", "--test"], 0),
        (&["apply", "main", "broken"], 3),
        (&["apply", "main", "--no-such-flag"], 3),
        (&["apply", "main", "absent"], 3),
        // None of the above has changed anything.
        (&["plan", "main"], 2),
        (&["apply", "main"], 0),
        (&["plan", "main"], 0),
        (&["apply", "fails"], 1),
    ];
    for (arguments, code) in table {
        project.local(arguments).run().assert_exit(code);
    }
}

#[test]
fn results_that_cannot_be_written_are_a_failure() {
    let project = Project::new();
    project.state("main.sls", "fine: test.nop");
    let on_full_disk = ["sh", "-c", r#"exec "$@" >/dev/full"#, "sh"];
    let run = project.local(&["show", "lowstate", "main"]).under(on_full_disk).run();
    run.assert_exit(1).assert_says("cannot write the results");
}

#[test]
fn yaml_output_keeps_text_as_text() {
    let project = Project::new();
    let pillar = serde_json::json!({
        "retyped": ["no", "On", "22:22", "1_000", "0644", "1e3", "089", "y", "~", "", "2001-01-01"],
        "lines": ["a\nb", "a\n\n  b\n", " a\nb", "a \nb", "a\n\n", "\n", "a\r\n", {"a\nb": "# c\n- d"}],
        "typed": [1, 1.5, true, null, [], {}],
        "off": "é\u{1b}",
    });
    let show = project.local(&["show", "pillar", "--pillar", &pillar.to_string()]);
    let run = show.args(["--out", "yaml"]).run();
    run.assert_exit(0)
        .assert_says("- '1e3'\n  - '089'\n  - 'y'\n")
        .assert_says("- |-\n    a\n    b\n");
    project.common_pillar("").write_bytes("pillar/common.sls", run.stdout.as_bytes());
    assert_eq!(project.local(&["show", "pillar"]).json().run().json()["local"]["local"], pillar);
}
