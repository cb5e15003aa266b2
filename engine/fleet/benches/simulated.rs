//! A fleet of simulated hosts, through the real compiler, scheduler and protocol.
//!
//! usage: simulated HOSTS STATES-ROOT PILLAR-ROOT [SHARED-KB]
//!
//! With `SHARED-KB`, every host's pillar also gets a file of that size, with one user on each line.
//!
//! Each host decodes its program and walks it with the runner's own walker. Only the states'
//! work is left out: all of them are found unchanged.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::BoxFuture;
use saltmarsh_fleet::inventory::{Host, Inventory};
use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::transport::{Connection, Transport};
use saltmarsh_fleet::{Fleet, HostProblem, Intent, Job, Request, RunOptions, Settings};
use saltmarsh_model::wire::{self, FromRunner, Greeting, Notice, ToRunner};
use saltmarsh_model::{Map, Outcome, Status};
use saltmarsh_runner::walk::{Next, Walker};
use saltmarsh_sls::{Metered, Scope, Selection, Tree};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

#[global_allocator]
static ALLOCATOR: Metered<mimalloc::MiMalloc> = Metered(mimalloc::MiMalloc);

/// It holds the grains encoded, so that each host's arrive as a copy of its own.
struct Simulated(Vec<u8>);

impl Transport for Simulated {
    fn connect<'a>(&'a self, _: &'a Host) -> BoxFuture<'a, Result<Connection, HostProblem>> {
        let (ours, theirs) = tokio::io::duplex(64 * 1024);
        tokio::spawn(serve(theirs));
        let grains = postcard::from_bytes(&self.0).unwrap_or_default();
        let (input, output) = tokio::io::split(ours);
        Box::pin(std::future::ready(Ok(Connection {
            greeting: Greeting { grains, ..Greeting::default() },
            input: Box::new(BufReader::new(input)),
            output: Box::new(output),
            last_words: Default::default(),
            closing: Box::pin(async {}),
        })))
    }
}

async fn serve(mut stream: DuplexStream) -> std::io::Result<()> {
    let mut walker = None;
    loop {
        let mut body = vec![0; stream.read_u32_le().await? as usize];
        stream.read_exact(&mut body).await?;
        let mut notices = Vec::new();
        match (wire::decode(&body)?, &mut walker) {
            (ToRunner::Run(program), _) => {
                walker = Some(Walker::new(program.steps.into_iter().map(|step| (step.flow, false))))
            }
            (ToRunner::Gate { gate, standing, .. }, Some(walker)) => walker.open(gate, standing),
            _ => wire::encode(&FromRunner::Heartbeat, &mut notices)?,
        }
        let mut notify = |notice| wire::encode(&FromRunner::Notice(notice), &mut notices);
        while let Some(walking) = &mut walker {
            match walking.advance() {
                Next::Start { step, .. } => {
                    let outcome = Outcome::new(Status::Unchanged, "it is as it should be");
                    walking.finish(step, outcome.standing());
                    notify(Notice::Started { step })?;
                    notify(Notice::Finished {
                        step,
                        outcome,
                        blocked_by: None,
                        promise: Default::default(),
                    })?;
                }
                Next::Done => {
                    notify(Notice::Done)?;
                    walker = None;
                }
                Next::Peek { .. } | Next::Wait { .. } => break,
            }
        }
        stream.write_all(&wire::pack(notices)).await?;
    }
}

/// A root whose top file is that of `pillar`, with the shared file as one more entry.
fn write_shared_pillar(root: &Path, pillar: &Path, kilobytes: usize) -> std::io::Result<()> {
    let top = std::fs::read_to_string(pillar.join("top.sls"))?;
    std::fs::write(root.join("top.sls"), format!("{top}\n  'h*': [directory]\n"))?;
    let (mut text, mut number) = (String::from("directory:\n"), 0);
    while text.len() < kilobytes * 1000 {
        number += 1;
        let fields =
            format!("uid: {number}, shell: /bin/bash, groups: [a, b], home: /home/u{number}");
        text += &format!("  u{number}: {{{fields}}}\n");
    }
    std::fs::write(root.join("directory.sls"), text)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [count, states, pillar, more @ ..] = arguments.as_slice() else {
        return Err("usage: simulated HOSTS STATES-ROOT PILLAR-ROOT [SHARED-KB]".into());
    };
    let (extra_root, mut pillar_roots) = (tempfile::tempdir()?, vec![PathBuf::from(pillar)]);
    // `cargo bench` adds a flag of its own.
    let shared_kb = more.first().filter(|it| *it != "--bench").map(|it| it.parse()).transpose()?;
    if let Some(kilobytes) = shared_kb {
        write_shared_pillar(extra_root.path(), pillar.as_ref(), kilobytes)?;
        pillar_roots.insert(0, extra_root.path().into());
    }
    let hosts: Vec<Host> = (1..=count.parse()?)
        .map(|number: usize| Host { id: format!("h{number}"), ..Host::default() })
        .collect();
    let request = Request {
        selection: Selection::Highstate,
        targets: (0..hosts.len()).collect(),
        batching: None,
    };
    let settings = Settings {
        transport: Some(Box::new(Simulated(postcard::to_stdvec(
            &saltmarsh_host_modules::grains::collect(),
        )?))),
        connections: 32,
        grains: Map::new(),
        pillar: Map::new(),
        test: false,
        secrets: Arc::default(),
    };
    let fleet =
        Fleet::new(Inventory { hosts }, Tree::new(&[states.into()], &pillar_roots, &[])?, settings);
    let job =
        Arc::new(Job::compile(&fleet, &request).await.map_err(|faults| format!("{faults:?}"))?);

    let options = RunOptions {
        intent: Intent::Apply,
        plan: None,
        holder: "the benchmark".into(),
        deadline: None,
    };
    let (mut report, (_stop, mut stops)) = (Report::default(), tokio::sync::mpsc::channel(1));
    job.run(&options, &mut stops, &mut |event| report.absorb(event, SystemTime::now())).await;
    if report.any(|status| status != Status::Unchanged) || !job.remarks.is_empty() {
        return Err("not every state came through".into());
    }
    if shared_kb.is_some() {
        let lacks = |_: &_, _, scope: &Scope| Ok(scope.facts.pillar.field("directory").is_none());
        if fleet.render(&[fleet.size() - 1], lacks).await.found.iter().all(|(_, lacks)| *lacks) {
            return Err("the hosts did not get the shared pillar".into());
        }
    }
    println!("{} states", report.state_refs().count());
    // As `saltmarsh apply` does.
    std::mem::forget((job, report));
    Ok(())
}
