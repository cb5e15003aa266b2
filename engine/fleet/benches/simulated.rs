//! A fleet of simulated hosts, through the real compiler, scheduler and protocol.
//!
//! usage: simulated HOSTS STATES-ROOT PILLAR-ROOT
//!
//! Each host decodes its program and walks it with the runner's own walker. Only the states'
//! work is left out: all of them are found unchanged.

use std::error::Error;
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
use saltmarsh_sls::{Selection, Tree};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Simulated(Map);

impl Transport for Simulated {
    fn connect<'a>(&'a self, _: &'a Host) -> BoxFuture<'a, Result<Connection, HostProblem>> {
        let (ours, theirs) = tokio::io::duplex(64 * 1024);
        tokio::spawn(serve(theirs));
        let (input, output) = tokio::io::split(ours);
        Box::pin(std::future::ready(Ok(Connection {
            greeting: Greeting { grains: self.0.clone(), ..Greeting::default() },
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
        stream.write_all(&notices).await?;
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [count, states, pillar, ..] = arguments.as_slice() else {
        return Err("usage: simulated HOSTS STATES-ROOT PILLAR-ROOT".into());
    };
    let hosts: Vec<Host> = (1..=count.parse()?)
        .map(|number: usize| Host { id: format!("h{number}"), ..Host::default() })
        .collect();
    let request = Request {
        selection: Selection::Highstate,
        targets: (0..hosts.len()).collect(),
        batching: None,
    };
    let settings = Settings {
        transport: Some(Box::new(Simulated(saltmarsh_host_modules::grains::collect()))),
        connections: 32,
        grains: Map::new(),
        pillar: Map::new(),
        test: false,
        secrets: Arc::default(),
    };
    let fleet = Fleet::new(
        Inventory { hosts },
        Tree::new(&[states.into()], &[pillar.into()], &[])?,
        settings,
    );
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
    println!("{} states", report.state_refs().count());
    // As `saltmarsh apply` does.
    std::mem::forget((job, report));
    Ok(())
}
