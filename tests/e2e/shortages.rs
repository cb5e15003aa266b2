//! A controller that runs out of file descriptors or processes says so.

use crate::support::{Finished, Invocation, Lab, Project, local_hosts};

/// Raises the limit until the command succeeds, so that each call that needs a descriptor fails once.
fn assert_each_failure_names_the_limit(command: impl Fn() -> Invocation, success: &str) {
    let with_limit = |limit: usize| -> Finished {
        command().under(["prlimit".to_owned(), format!("--nofile={limit}")]).run()
    };
    for (failures, run) in (10..100).map(with_limit).enumerate() {
        if run.says(success) {
            return assert!(failures > 2, "only {failures} runs were short of descriptors");
        }
        run.assert_says("the controller has run out of file descriptors").assert_says("ulimit -n");
        run.assert_never_says("install the OpenSSH client").assert_never_says("working shell");
    }
    panic!("no limit was enough");
}

#[test]
fn running_out_of_descriptors_for_local_runners_is_named() {
    let project = local_hosts(&["a", "b", "c"]);
    project.state("main.sls", "include: ['parts.*']");
    // Listing holds a descriptor for each level, and must not take a shortage for an empty folder.
    project.state(&format!("parts/{}last.sls", "deep/".repeat(12)), "a: test.nop");
    let plan = || project.with_roots(&["plan", "main"]);
    assert_each_failure_names_the_limit(plan, "a, b, c  1 unchanged");
}

#[test]
fn running_out_of_descriptors_for_ssh_is_named() {
    let Some(lab) = Lab::up(2) else { return };
    let project = Project::new();
    project.state("main.sls", "a: test.nop");
    let roster = lab.path("roster");
    let plan = |limit: usize| {
        let plan = project.with_roots(&["plan", "main", "-i", roster.to_str().unwrap()]);
        lab.on_controller(plan.under(["prlimit".to_owned(), format!("--nofile={limit}")])).run()
    };
    let failures: Vec<Finished> =
        (10..60).step_by(2).map(plan).take_while(|run| !run.says("h1, h2  1 unchanged")).collect();
    assert!((3..25).contains(&failures.len()));
    for run in failures {
        run.assert_says("the controller has run out of file descriptors").assert_says("ulimit -n");
        run.assert_never_says("install the OpenSSH client").assert_never_says("working shell");
    }
}
