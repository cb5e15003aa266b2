//! A runner in memory, and a project whose hosts are such runners.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use saltmarsh_fleet::event::Stop;
use saltmarsh_fleet::inventory::{Host, Inventory};
use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::transport::{Connection, Transport};
use saltmarsh_fleet::{Fleet, HostProblem, Intent, Job, Request, RunOptions, Settings};
use saltmarsh_model::program::Program;
use saltmarsh_model::wire::{
    self, ControllerCall, ControllerReply, FromRunner, HostCall, HostReply, Notice, Piece, ToRunner,
};
use saltmarsh_model::{Blob, Failure, Map, Outcome, Status};
use saltmarsh_sls::{Selection, Tree};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, ReadHalf};
use tokio::sync::mpsc;

const PIECE: u64 = 512 * 1024;
/// Turns a hang into a failure.
const WATCHDOG: Duration = Duration::from_secs(600);

pub struct Runner {
    pub number: usize,
    pub lock_releases: usize,
    input: ReadHalf<DuplexStream>,
    output: mpsc::Sender<FromRunner>,
    requests: u64,
}

impl Runner {
    /// `None` once the controller has hung up. A call on the host gets the host's number.
    pub async fn next(&mut self) -> Option<ToRunner> {
        loop {
            let mut body = vec![0; self.input.read_u32_le().await.ok()? as usize];
            self.input.read_exact(&mut body).await.ok()?;
            match wire::decode(&body).unwrap() {
                ToRunner::Heartbeat => {}
                ToRunner::Ask { id, question, .. } => {
                    self.lock_releases += usize::from(matches!(question, HostCall::ReleaseLock));
                    let answer = Ok(HostReply::Value(self.number.to_string().into()));
                    self.output.send(FromRunner::Answer { id, answer }).await.ok()?;
                }
                message => return Some(message),
            }
        }
    }

    pub async fn program(&mut self) -> Option<Program> {
        loop {
            if let ToRunner::Run(program) = self.next().await? {
                return Some(program);
            }
        }
    }

    pub async fn notify(&self, notice: Notice) -> Option<()> {
        self.output.send(FromRunner::Notice(notice)).await.ok()
    }

    pub async fn request(&mut self, request: ControllerCall) -> Option<()> {
        self.requests += 1;
        self.notify(Notice::Request { id: self.requests, request }).await
    }

    pub async fn reply(&mut self) -> Option<Result<ControllerReply, Failure>> {
        loop {
            if let ToRunner::Reply { reply, .. } = self.next().await? {
                return Some(reply);
            }
        }
    }

    /// Asks for all of `blob` at once.
    pub async fn order(&mut self, Blob { digest, size }: Blob) -> Option<()> {
        for offset in (0..size).step_by(PIECE as usize) {
            let piece = Piece { digest, offset, length: PIECE.min(size - offset) };
            self.request(ControllerCall::Pieces(vec![piece])).await?;
        }
        Some(())
    }

    pub async fn receive(&mut self, blob: Blob) -> Option<()> {
        let mut received = 0;
        while received < blob.size {
            match self.reply().await? {
                Ok(ControllerReply::Pieces(pieces)) => received += pieces[0].len() as u64,
                _ => return None,
            }
        }
        Some(())
    }

    /// Reports each step with `status`, and then that the program is done.
    pub async fn finish(&self, program: &Program, status: Status) -> Option<()> {
        for step in 0..program.steps.len() {
            let (outcome, promise) = (Outcome::new(status, ""), Default::default());
            self.notify(Notice::Finished { step, outcome, blocked_by: None, promise }).await?;
        }
        self.notify(Notice::Done).await
    }
}

struct Scripted<Script>(Script);

impl<Script, Played> Transport for Scripted<Script>
where
    Script: Fn(Runner) -> Played + Send + Sync,
    Played: Future<Output = Option<()>> + Send + 'static,
{
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Connection, HostProblem>> {
        let (ours, theirs) = tokio::io::duplex(32 * 1024);
        let ((input, mut stream), (output, mut queue)) =
            (tokio::io::split(theirs), mpsc::channel(1));
        tokio::spawn(async move {
            loop {
                let message = tokio::time::timeout(wire::HEARTBEAT, queue.recv()).await;
                let mut frame = Vec::new();
                wire::encode(&message.unwrap_or(Some(FromRunner::Heartbeat))?, &mut frame).unwrap();
                if stream.write_all(&frame).await.is_err() {
                    return Some(());
                }
            }
        });
        let number = host.id[1..].parse().unwrap();
        tokio::spawn(self.0(Runner { number, lock_releases: 0, input, output, requests: 0 }));
        let (input, output) = tokio::io::split(ours);
        Box::pin(std::future::ready(Ok(Connection {
            greeting: Default::default(),
            input: Box::new(BufReader::new(input)),
            output: Box::new(output),
            last_words: Default::default(),
            closing: Box::pin(async {}),
        })))
    }
}

pub struct Project {
    pub fleet: Arc<Fleet>,
    pub job: Arc<Job>,
    _folder: TempDir,
}

impl Project {
    /// The hosts are h0, h1 and so on. `files` are under `states/` and `pillar/`.
    pub async fn compile<Played: Future<Output = Option<()>> + Send + 'static>(
        hosts: usize,
        files: &[(&str, &[u8])],
        script: impl Fn(Runner) -> Played + Send + Sync + 'static,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [states, pillar] = ["states", "pillar"].map(|root| folder.path().join(root));
        [&states, &pillar].into_iter().for_each(|root| std::fs::create_dir(root).unwrap());
        std::fs::write(states.join("top.sls"), "base: {'*': [main]}").unwrap();
        for (path, contents) in files {
            std::fs::write(folder.path().join(path), contents).unwrap();
        }
        let settings = Settings {
            transport: Some(Box::new(Scripted(script))),
            connections: 32,
            grains: Map::new(),
            pillar: Map::new(),
            test: false,
            secrets: Arc::default(),
        };
        let host = |number| Host { id: format!("h{number}"), ..Host::default() };
        let inventory = Inventory { hosts: (0..hosts).map(host).collect() };
        let fleet = Fleet::new(inventory, Tree::new(&[states], &[pillar], &[]).unwrap(), settings);
        let (selection, targets) = (Selection::Highstate, (0..hosts).collect());
        let request = Request { selection, targets, batching: None };
        let job = tokio::time::timeout(WATCHDOG, Job::compile(&fleet, &request)).await;
        let job = Arc::new(job.expect("compiling hangs").unwrap());
        assert!(job.remarks.is_empty(), "{:?}", job.remarks);
        Self { fleet, job, _folder: folder }
    }

    pub async fn apply(&self) -> Report {
        self.run(Intent::Apply, None, &mut mpsc::channel(1).1).await
    }

    pub async fn run(
        &self,
        intent: Intent,
        deadline: Option<Duration>,
        stops: &mut mpsc::Receiver<Stop>,
    ) -> Report {
        let options = RunOptions { intent, plan: None, holder: "a test".into(), deadline };
        let mut report = Report::default();
        let mut absorb = |event| report.absorb(event, SystemTime::now());
        let run = self.job.run(&options, stops, &mut absorb);
        tokio::time::timeout(WATCHDOG, run).await.expect("the run hangs");
        report
    }
}

/// How many states ended with `status`.
pub fn count(report: &Report, status: Status) -> usize {
    let results = report.hosts.iter().flat_map(|host| host.states());
    results.filter(|(_, result)| result.outcome.status == status).count()
}
