//! The conversation with one runner: frames, heartbeats, and questions matched to their answers.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use saltmarsh_model::duration::describe;
use saltmarsh_model::wire::{self, FromRunner, HostCall, HostReply, Notice, ToRunner};
use saltmarsh_model::{Failure, FailureKind, Value};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::transport::{Connection, LastWords};
use crate::{HostProblem, ProblemKind, locked};

/// How long after a question's deadline the runner may still be ending its command.
const ANSWER_SLACK: Duration = Duration::from_secs(8);

pub enum LinkEvent {
    Notice(Notice),
    Lost(HostProblem),
    /// The host is back from a reboot, or the reason why it is not.
    Returned(Result<(), String>),
}

/// Where a run listens, and its number for this host. The channel is bounded, so a noisy host
/// is slowed down rather than stored.
pub type Listener = (usize, mpsc::Sender<(usize, LinkEvent)>);

pub struct Link {
    state: Mutex<State>,
    next_question: AtomicU64,
    hang_up: CancellationToken,
}

#[derive(Default)]
struct State {
    outbox: Option<mpsc::UnboundedSender<Vec<u8>>>,
    questions: HashMap<u64, oneshot::Sender<Result<HostReply, Failure>>>,
    listener: Option<Listener>,
    lost: Option<HostProblem>,
    task: Option<JoinHandle<()>>,
}

impl Link {
    pub fn open(connection: Connection) -> Arc<Self> {
        let link = Arc::new(Self {
            state: Mutex::default(),
            next_question: AtomicU64::new(0),
            hang_up: CancellationToken::new(),
        });
        link.attach(connection);
        link
    }

    /// Starts afresh on `connection`. Any earlier one must be lost already.
    pub fn attach(self: &Arc<Self>, connection: Connection) {
        let (outbox, outgoing) = mpsc::unbounded_channel();
        let mut state = locked(&self.state);
        let task = tokio::spawn(Arc::clone(self).converse(connection, outgoing));
        *state = State { outbox: Some(outbox), task: Some(task), ..State::default() };
    }

    /// If the link is gone, the listener hears of it; so a sender need not.
    pub fn send(&self, message: &ToRunner) {
        let mut frame = Vec::new();
        match wire::encode(message, &mut frame) {
            Ok(()) => drop(locked(&self.state).outbox.as_ref().map(|outbox| outbox.send(frame))),
            Err(_) => self.hang_up.cancel(),
        }
    }

    pub fn listen(&self, listener: Listener) -> Result<(), HostProblem> {
        let mut state = locked(&self.state);
        state.listener = Some(listener);
        state.lost.clone().map_or(Ok(()), Err)
    }

    pub fn problem(&self) -> Option<HostProblem> {
        locked(&self.state).lost.clone()
    }

    /// The host holds the deadline. Dropping the future withdraws the question.
    pub async fn ask(&self, question: HostCall, deadline: Duration) -> Result<HostReply, Failure> {
        let id = self.next_question.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();
        {
            let mut state = locked(&self.state);
            if state.lost.is_none() {
                state.questions.insert(id, sender);
            } else {
                drop(sender);
            }
        }
        let _withdrawal = Withdrawal { link: self, id };
        self.send(&ToRunner::Ask { id, timeout: deadline, question });
        match timeout(deadline + ANSWER_SLACK, answer).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) => Err(Failure::new("the link to the host was lost")),
            Err(_) => Err(Failure::stopped("the host did not answer")),
        }
    }

    /// For a question that a value answers. A timeout says how long was waited.
    pub async fn ask_value(
        &self,
        question: HostCall,
        deadline: Duration,
    ) -> Result<Value, Failure> {
        match self.ask(question, deadline).await {
            Ok(HostReply::Value(value)) => Ok(value),
            Ok(_) => Err(wrong_answer()),
            Err(failure) if failure.kind == FailureKind::Stopped => {
                Err(Failure::new(format!("timed out after {}: {failure}", describe(deadline))))
            }
            Err(failure) => Err(failure),
        }
    }

    pub async fn close(&self) {
        self.hang_up.cancel();
        let task = locked(&self.state).task.take();
        if let Some(task) = task {
            let _ = task.await;
        }
    }

    async fn converse(
        self: Arc<Self>,
        connection: Connection,
        outgoing: mpsc::UnboundedReceiver<Vec<u8>>,
    ) {
        let Connection { mut input, output, last_words, closing, .. } = connection;
        let writer = tokio::spawn(write_frames(output, outgoing));
        let error = tokio::select! {
            Err(error) = self.read_frames(&mut input) => error,
            () = self.hang_up.cancelled() => ErrorKind::ConnectionAborted.into(),
        };
        writer.abort();
        let _ = writer.await;

        let problem = lost(&error, &last_words);
        let listener = {
            let mut state = locked(&self.state);
            state.lost = Some(problem.clone());
            state.questions.clear();
            state.listener.take()
        };
        if let Some((host, listener)) = listener {
            let _ = listener.send((host, LinkEvent::Lost(problem))).await;
        }
        closing.await;
    }

    async fn read_frames(&self, input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Infallible> {
        loop {
            let (is_packed, body) = read_body(input).await?;
            let messages =
                if is_packed { wire::unpack(&body)? } else { vec![wire::decode(&body)?] };
            for message in messages {
                self.deliver(message).await;
            }
        }
    }

    async fn deliver(&self, message: FromRunner) {
        match message {
            FromRunner::Heartbeat | FromRunner::Debug(_) => {}
            FromRunner::Answer { id, answer } => {
                if let Some(asker) = locked(&self.state).questions.remove(&id) {
                    let _ = asker.send(answer);
                }
            }
            FromRunner::Notice(notice) => {
                let listener = locked(&self.state).listener.clone();
                if let Some((host, listener)) = listener {
                    let _ = listener.send((host, LinkEvent::Notice(notice))).await;
                }
            }
        }
    }
}

struct Withdrawal<'a> {
    link: &'a Link,
    id: u64,
}

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        if locked(&self.link.state).questions.remove(&self.id).is_some() {
            self.link.send(&ToRunner::Withdraw { id: self.id });
        }
    }
}

fn lost(error: &io::Error, last_words: &LastWords) -> HostProblem {
    let cause = match (error.kind(), last_words.last_line()) {
        (ErrorKind::TimedOut, _) => {
            format!("the link has been silent for {}", describe(wire::CONTROLLER_SILENCE_TIMEOUT))
        }
        (ErrorKind::UnexpectedEof, None) => {
            "the connection closed, or the runner was killed".into()
        }
        (ErrorKind::UnexpectedEof, Some(said)) => {
            format!("the connection closed; it last said: {said}")
        }
        _ => format!("the link broke: {error}"),
    };
    HostProblem::new(
        ProblemKind::Lost,
        cause,
        "its runner stops by itself; check the host and run again",
    )
}

pub async fn read_frame<T: DeserializeOwned>(
    input: &mut (impl AsyncBufRead + Unpin),
) -> io::Result<T> {
    wire::decode(&read_body(input).await?.1)
}

/// Also says whether the frame is packed.
async fn read_body(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<(bool, Vec<u8>)> {
    let header = u32::from_le_bytes(read_bytes(input, 4).await?.try_into().unwrap_or_default());
    let length = (header & !wire::PACKED) as usize;
    if length > wire::MAX_FRAME {
        return Err(io::Error::new(
            ErrorKind::InvalidData,
            "the host sent something that is not ours",
        ));
    }
    Ok((header & wire::PACKED != 0, read_bytes(input, length).await?))
}

pub fn wrong_answer() -> Failure {
    Failure::new("the host's answer does not fit the question")
}

/// Any byte is a sign of life, so that a long frame on a slow link is not taken for silence.
async fn read_bytes(input: &mut (impl AsyncBufRead + Unpin), count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < count {
        let available = timeout(wire::CONTROLLER_SILENCE_TIMEOUT, input.fill_buf()).await??;
        let taken = available.len().min(count - bytes.len());
        if taken == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        bytes.extend_from_slice(&available[..taken]);
        input.consume(taken);
    }
    Ok(bytes)
}

async fn write_frames(
    mut output: impl AsyncWrite + Unpin,
    mut outgoing: mpsc::UnboundedReceiver<Vec<u8>>,
) -> io::Result<()> {
    loop {
        let mut batch = Vec::new();
        match timeout(wire::HEARTBEAT, outgoing.recv()).await {
            Ok(Some(frame)) => batch = frame,
            Ok(None) => return Ok(()),
            Err(_) => wire::encode(&ToRunner::Heartbeat, &mut batch)?,
        }
        // Small writes that wait on each other stall on Nagle's algorithm, so they go together.
        while let Some(frame) =
            (batch.len() < 64 * 1024).then(|| outgoing.try_recv().ok()).flatten()
        {
            batch.extend(frame);
        }
        output.write_all(&batch).await?;
        output.flush().await?;
    }
}
