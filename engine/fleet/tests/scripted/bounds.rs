//! The controller's memory and threads stay bounded, whatever the fleet's size or conduct.

use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::wire::{ControllerCall, Piece};
use saltmarsh_model::{Blob, Status};
use tokio::sync::{Barrier, Semaphore};

use crate::runner::{Project, Runner, count};

const COPY: &str = "/large: {file.managed: [source: salt://large]}\n";

fn peak_mebibytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() / 1024
}

#[tokio::test(flavor = "multi_thread")]
async fn two_thousand_hosts_fetch_a_large_file_and_render_late_in_bounded_memory() {
    const HOSTS: usize = 2000;
    let states = format!("{COPY}/peers: {{file.managed: [source: salt://peers, template: jinja]}}");
    // Asking the host first puts the render off, so `mine.get` is first called during the run.
    let template = "{{ salt['cmd.run']('id') }}:\
        {{ salt['mine.get']('h1?', 'network.get_hostname').values() | join(',') }}";
    let large = vec![7; 2 << 20];
    let files: [(_, &[u8]); 3] = [
        ("states/main.sls", states.as_bytes()),
        ("states/peers", template.as_bytes()),
        ("states/large", &large),
    ];
    let (large, barrier) = (Blob::of(&large), Arc::new(Barrier::new(HOSTS)));
    let script = move |mut runner: Runner| {
        let barrier = Arc::clone(&barrier);
        async move {
            let program = runner.program().await?;
            runner.order(large).await?;
            // As behind a slow uplink, all have asked well before any reads.
            barrier.wait().await;
            tokio::time::sleep(Duration::from_secs(2)).await;
            runner.receive(large).await?;

            barrier.wait().await;
            runner.request(ControllerCall::Supply { step: 1 }).await?;
            runner.reply().await?.ok()?;
            // The controller has contents with this hash only if it rendered just this text.
            let text = format!("{}:10,11,12,13,14,15,16,17,18,19", runner.number);
            runner.order(Blob::of(text.as_bytes())).await?;
            runner.receive(Blob::of(text.as_bytes())).await?;
            runner.finish(&program, Status::Changed).await?;
            runner.next().await.map(drop)
        }
    };
    let report = Project::compile(HOSTS, &files, script).await.apply().await;
    assert_eq!(count(&report, Status::Changed), 2 * HOSTS);
    // The hosts have 4,000 MiB on order at once. The figure includes their own buffers.
    assert!(peak_mebibytes() < 1000, "{} MiB", peak_mebibytes());
}

#[test]
fn templates_that_wait_for_each_others_pillar_need_no_blocking_pool() {
    let pillar = "peers: {{ salt['mine.get']('h?', 'network.get_hostname') | length }}\n\
        mine_functions: {peers: [{mine_function: pillar.get}, peers]}";
    let states = "s{{ salt['mine.get']('*', 'peers').values() | sum }}: test.nop";
    let files: [(_, &[u8]); 3] = [
        ("pillar/top.sls", b"base: {'*': [main]}"),
        ("pillar/main.sls", pillar.as_bytes()),
        ("states/main.sls", states.as_bytes()),
    ];
    let script = async |mut runner: Runner| {
        let program = runner.program().await?;
        runner.finish(&program, Status::Unchanged).await
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().max_blocking_threads(1).build().unwrap();
    let report =
        runtime.block_on(async { Project::compile(300, &files, script).await.apply().await });
    assert!(report.hosts.iter().all(|host| host.outline.states[0].id == "s3000"));
    assert_eq!(count(&report, Status::Unchanged), 300);
}

#[tokio::test(flavor = "multi_thread")]
async fn hosts_that_stop_reading_do_not_hold_up_the_others() {
    const STALLED: usize = 20;
    let large = vec![7; 8 << 20];
    let files: [(_, &[u8]); 2] = [("states/main.sls", COPY.as_bytes()), ("states/large", &large)];
    let (large, served) = (Blob::of(&large), Arc::new(Semaphore::new(0)));
    let script = move |mut runner: Runner| {
        let served = Arc::clone(&served);
        async move {
            let program = runner.program().await?;
            if runner.number < STALLED {
                // Together they ask for more than the whole budget.
                runner.order(large).await?;
                served.acquire().await.ok()?.forget();
            } else {
                tokio::time::sleep(Duration::from_millis(500)).await;
                runner.order(large).await?;
            }
            runner.receive(large).await?;
            served.add_permits(1);
            runner.finish(&program, Status::Changed).await
        }
    };
    let report = Project::compile(STALLED + 1, &files, script).await.apply().await;
    assert_eq!(count(&report, Status::Changed), STALLED + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runner_that_floods_requests_is_cut_off_and_the_others_finish() {
    let large = vec![7; 1 << 20];
    let files: [(_, &[u8]); 2] = [("states/main.sls", COPY.as_bytes()), ("states/large", &large)];
    let large = Blob::of(&large);
    let script = move |mut runner: Runner| async move {
        let program = runner.program().await?;
        let nothing = Piece { digest: large.digest, offset: 0, length: 0 };
        loop {
            match runner.number {
                0 => runner.order(large).await?,
                1 => runner.request(ControllerCall::Supply { step: 0 }).await?,
                2 => runner.request(ControllerCall::Supply { step: 99 }).await?,
                3 => runner.request(ControllerCall::Pieces(vec![nothing; 1000])).await?,
                _ => break,
            }
        }
        runner.order(large).await?;
        runner.receive(large).await?;
        runner.finish(&program, Status::Changed).await
    };
    let report = Project::compile(5, &files, script).await.apply().await;
    for host in &report.hosts[..4] {
        assert!(host.problem.as_ref().unwrap().cause.contains("does not fit its program"));
    }
    assert_eq!(count(&report, Status::Changed), 1);
}
