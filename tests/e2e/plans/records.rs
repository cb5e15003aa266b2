use crate::support::{Invocation, Project, Signal, local_hosts, repository};

#[test]
fn a_record_says_who_ran_what_and_only_its_failed_hosts_are_run_again() {
    let project = local_hosts(&["a", "b", "c"]);
    project.state(
        "main.sls",
        "work:\n  cmd.run:\n    - name: test {{ grains.id }} != b -o -e $ROOT/mended\n",
    );
    let git = "git init -q && git add states && git -c user.name=t -c user.email=t@example.com commit -qm one && git rev-parse HEAD";
    let commit = Invocation::new("sh")
        .args(["-c", git])
        .in_folder(&project.path(""))
        .run()
        .assert_exit(0)
        .stdout
        .clone();
    project.with_roots(&["plan", "main"]).run().assert_exit(2);
    project.with_roots(&["apply", "main"]).env("USER", "ann").run().assert_exit(1);

    let record = project.saltmarsh(&["runs", "show"]).json().run().assert_exit(0).json();
    assert!(record["who"].as_str().unwrap().starts_with("ann@"));
    assert_eq!(
        (&record["commit"], &record["dirty"], &record["exit"]),
        (&commit.trim().into(), &false.into(), &1.into())
    );
    let result = record["results"]["b"].as_object().unwrap().values().next().unwrap();
    assert!(result["status"] == "failed" && result["duration"].as_f64().unwrap() > 0.0);

    project.write("root/mended", "");
    let again = project.with_roots(&["apply", "main", "--failed"]).json().run();
    assert_eq!(again.assert_exit(0).json().as_object().unwrap().keys().collect::<Vec<_>>(), ["b"]);
    let list = project.saltmarsh(&["runs", "list"]).run();
    let lines: Vec<&str> = list.stdout.lines().collect();
    assert!(lines.len() == 2 && lines[0].contains("ok") && lines[1].contains("exit 1"), "{list}");
    project
        .saltmarsh(&["runs", "show", record["id"].as_str().unwrap()])
        .run()
        .assert_says("b: work failed");
    project.saltmarsh(&["runs", "show", "nonsense"]).run().assert_exit(3);
}

#[test]
fn a_record_survives_a_crash_and_old_ones_are_pruned() {
    let project = Project::new();
    project.write("saltmarsh.yaml", "keep_runs: 2").state("quick.sls", "one: test.nop");
    project.state(
        "main.sls",
        "first: test.succeed_with_changes\nstuck:\n  wait.file: [{name: $ROOT/never}]\n",
    );
    for _ in 0..3 {
        project.local(&["apply", "quick"]).run().assert_exit(0);
    }
    let running = project.local(&["apply", "main"]).spawn();
    running.wait_for_output("waiting up to");
    running.signal(Signal::KILL);
    running.wait();

    assert_eq!(
        project.saltmarsh(&["runs", "list"]).json().run().json().as_array().unwrap().len(),
        2
    );
    let shown = project.saltmarsh(&["runs", "show"]).run();
    shown
        .assert_exit(0)
        .assert_says("~ first")
        .assert_says("stuck outcome unknown")
        .assert_says("has not finished");
}

#[test]
fn a_record_that_begins_twice_is_called_damaged() {
    let project = Project::new();
    let sample = std::fs::read_to_string(repository("tests/formats/run-1.jsonl")).unwrap();
    let time = r#"{"secs_since_epoch":0,"nanos_since_epoch":0}"#;
    let again =
        format!(r#"{{"at":[{time},{{"began":{{"mode":"apply","hosts":[],"gates":[]}}}}]}}"#);
    let lines: Vec<&str> = sample.lines().take(3).chain([again.as_str()]).collect();
    project.write("records/runs/twice.jsonl", &lines.join("\n"));
    project.saltmarsh(&["runs", "show"]).run().assert_exit(3).assert_says("damaged at line 4");
}
