//! `Job::run` holds stops and its deadline by itself.

use std::time::Duration;

use saltmarsh_fleet::Intent;
use saltmarsh_fleet::event::Stop;
use saltmarsh_model::Status;
use saltmarsh_model::wire::Notice;
use tokio::sync::mpsc;

use crate::runner::{Project, Runner, count};

const STATES: [(&str, &[u8]); 1] = [("states/main.sls", b"a: {test.nop: [timeout: 1ms]}")];

async fn change_at_once(mut runner: Runner) -> Option<()> {
    loop {
        let program = runner.program().await?;
        runner.finish(&program, Status::Changed).await?;
    }
}

#[tokio::test]
async fn a_run_that_is_stopped_before_it_begins_starts_no_host() {
    let project = Project::compile(3, &STATES, change_at_once).await;
    let (stop, mut stops) = mpsc::channel(1);
    stop.send(Stop::Drain).await.unwrap();
    for (deadline, why) in [(None, Stop::Drain), (Some(Duration::ZERO), Stop::Deadline)] {
        let report = project.run(Intent::Apply, deadline, &mut stops).await;
        assert_eq!((report.stop, count(&report, Status::NotRun)), (Some(why), 3));
    }
    let report = project.run(Intent::Apply, Some(Duration::MAX), &mut stops).await;
    assert_eq!((report.stop, count(&report, Status::Changed)), (None, 3));
}

#[tokio::test]
async fn a_runner_that_ignores_the_cancel_is_given_up() {
    let (stop, mut stops) = mpsc::channel(1);
    let script = move |mut runner: Runner| {
        let stop = stop.clone();
        async move {
            runner.program().await?;
            runner.notify(Notice::Started { step: 0 }).await?;
            stop.send(Stop::Cancel).await.ok()?;
            while runner.next().await.is_some() {}
            None
        }
    };
    let project = Project::compile(1, &STATES, script).await;
    let report = project.run(Intent::Apply, None, &mut stops).await;
    assert_eq!(count(&report, Status::Unknown), 1);
    assert!(report.hosts[0].problem.as_ref().unwrap().cause.contains("did not stop"));
}
