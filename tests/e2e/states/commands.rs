use crate::support::{Project, wait_until};

#[test]
fn a_command_in_the_background_gets_its_input() {
    let project = Project::new();
    project.state(
        "main.sls",
        r#"
        copy:
          cmd.run:
            - name: cat > $ROOT/part; mv $ROOT/part $ROOT/copy
            - stdin: "100% $HOME\n\n"
            - bg: true
        "#,
    );
    project.local(&["apply", "main"]).run().assert_exit(0);
    wait_until("the command has ended", || project.path("root/copy").exists());
    assert_eq!(project.read("root/copy"), "100% $HOME\n\n");
}

#[test]
fn hidden_output_stays_hidden_after_a_timeout() {
    let project = Project::new();
    project.write("root/secret", "hunter2\n").state(
        "main.sls",
        "
        slow:
          cmd.run:
            - name: cat $ROOT/secret; cat $ROOT/secret >&2; sleep 60
            - hide_output: true
            - timeout: 1
        ",
    );
    let run = project.local(&["apply", "main"]).json().run();
    run.assert_comment("local", "slow", "timed out").assert_never_says("hunter2");
}

#[test]
fn a_scripts_arguments_are_split_but_not_expanded() {
    let project = Project::new();
    project.write("root/a.log", "").state("show.sh", "#!/bin/sh\nprintf '%s|' \"$@\"\n").state(
        "main.sls",
        r#"
        given:
          cmd.script:
            - source: salt://show.sh
            - args: >-
                *.log pa$sword "two words" ~ a;b #c `id` ''
            - cwd: $ROOT
        salt://show.sh $HOME >x: cmd.script
        "#,
    );
    let run = project.local(&["apply", "main"]).json().run();
    let printed = |id| run.state("local", id)["changes"]["stdout"].clone();
    assert_eq!(printed("given"), "*.log|pa$sword|two words|~|a;b|#c|`id`||");
    assert_eq!(printed("salt://show.sh $HOME >x"), "$HOME|>x|");

    project.state("main.sls", "open: {cmd.script: [source: 'salt://show.sh', args: it's]}");
    project.local(&["check", "main"]).run().assert_says("is not closed");
}
