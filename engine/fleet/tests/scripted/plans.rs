//! What an embedder gets from `Approved`.

use std::sync::{Arc, Mutex};

use saltmarsh_fleet::Intent;
use saltmarsh_fleet::plan::{Approved, NotApplied};
use saltmarsh_fleet::report::Report;
use saltmarsh_model::Status;
use saltmarsh_model::program::Mode;
use tokio::sync::mpsc;

use crate::runner::{Project, Runner, count};

/// What the host was sent: each program's mode, whether it locks and whether it has a promise.
type Programs = Vec<(Mode, bool, bool)>;

/// Plans and applies on a host that answers its programs with `statuses`. Also returns how often
/// the host was told to release its lock.
async fn plan_and_apply(statuses: [Status; 3]) -> (Result<Report, NotApplied>, Programs, usize) {
    let (programs, (ended, mut releases)) = (Arc::new(Mutex::new(Vec::new())), mpsc::channel(1));
    let seen = Arc::clone(&programs);
    let script = move |mut runner: Runner| {
        let (seen, ended) = (Arc::clone(&seen), ended.clone());
        async move {
            let mut statuses = statuses.into_iter();
            while let Some(program) = runner.program().await {
                let (locks, promises) =
                    (program.holder.is_some(), program.steps[0].promise.is_some());
                seen.lock().unwrap().push((program.mode, locks, promises));
                runner.finish(&program, statuses.next()?).await?;
            }
            ended.send(runner.lock_releases).await.ok()
        }
    };
    let project = Project::compile(1, &[("states/main.sls", b"a: test.nop")], script).await;
    let stops = &mut mpsc::channel(1).1;
    let planned = project.run(Intent::DryRun, None, stops).await;
    let result =
        Approved::dry_run(&planned).apply(&project.job, "ann", None, stops, &mut |_| {}).await;
    project.fleet.close().await;
    let releases = releases.recv().await.unwrap();
    (result, programs.lock().unwrap().clone(), releases)
}

#[tokio::test]
async fn a_plan_is_checked_under_the_lock_and_then_applied_with_its_promises() {
    let (result, programs, _) =
        plan_and_apply([Status::WouldChange, Status::WouldChange, Status::Changed]).await;
    assert_eq!(count(&result.unwrap(), Status::Changed), 1);
    let expected =
        [(Mode::DryRun, false, false), (Mode::DryRun, true, false), (Mode::Apply, true, true)];
    assert_eq!(programs, expected);
}

#[tokio::test]
async fn a_stale_plan_is_not_applied_and_leaves_no_lock() {
    let (result, programs, releases) =
        plan_and_apply([Status::WouldChange, Status::Failed, Status::Changed]).await;
    assert!(matches!(result, Err(NotApplied::Stale(moved)) if moved[0].what.contains("drifted")));
    assert_eq!((programs.len(), releases), (2, 1));
}
