//! The conversation with one runner: frames, heartbeats, and questions matched to their answers.

mod budget;
mod guest;
mod writer;

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use saltmarsh_model::duration::describe;
use saltmarsh_model::wire::{self, FromRunner, HostCall, HostReply, Notice, ToRunner};
use saltmarsh_model::{Failure, FailureKind, Value};
use tokio::io::AsyncBufRead;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::budget::HostBudget;
pub use self::budget::{Budget, Reservation};
pub use self::guest::Guest;
use self::writer::{Frame, write_frames};
use crate::transport::{Connection, LastWords, read_body};
use crate::{HostProblem, ProblemKind, locked};

/// How long after a question's deadline the runner may still be ending its command.
const ANSWER_SLACK: Duration = Duration::from_secs(8);

pub enum LinkEvent {
    /// Those that arrived together.
    Notices(Vec<Notice>),
    Lost(HostProblem),
    /// The host is back from a reboot, or the reason why it is not.
    Returned(Result<(), String>),
    /// What the new logins with this number found, if one succeeded.
    LoggedIn(u64, Option<wire::lockout::Found>),
}

/// Where a run listens, and its number for this host. The channel is bounded, so a noisy host
/// is slowed down rather than stored.
pub type Listener = (usize, mpsc::Sender<(usize, LinkEvent)>);

/// Room for one event in the listener's channel.
type Place = (usize, mpsc::OwnedPermit<(usize, LinkEvent)>);

pub struct Link {
    /// The host's id, for the debug log.
    host: String,
    budget: Arc<HostBudget>,
    state: Mutex<State>,
    next_question: AtomicU64,
    hang_up: CancellationToken,
}

#[derive(Default)]
struct State {
    outbox: Option<mpsc::UnboundedSender<Frame>>,
    questions: HashMap<u64, oneshot::Sender<Result<HostReply, Failure>>>,
    listener: Option<Listener>,
    guests: HashMap<u64, mpsc::Sender<Notice>>,
    lost: Option<HostProblem>,
    task: Option<JoinHandle<()>>,
}

impl Link {
    pub fn open(host: &str, connection: Connection, budget: &Budget) -> Arc<Self> {
        let link = Arc::new(Self {
            host: host.to_owned(),
            budget: Arc::new(budget.for_host()),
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
        if tracing::event_enabled!(tracing::Level::DEBUG) {
            let _ = outbox.send((self.encode(&ToRunner::Debug), Reservation::default()));
        }
        let mut state = locked(&self.state);
        let task = tokio::spawn(Arc::clone(self).converse(connection, outgoing));
        *state = State { outbox: Some(outbox), task: Some(task), ..State::default() };
    }

    /// Sends outside the budget, so it is only for messages whose number a runner cannot raise.
    /// If the link is gone, the listener hears of it; so a sender need not.
    pub fn send(&self, message: &ToRunner) {
        self.send_frame(self.encode(message), Reservation::default());
    }

    /// Waits for room in the budget, and then sends.
    pub async fn send_within_budget(&self, message: ToRunner) {
        let frame = self.encode(&message);
        drop(message);
        let reservation = self.reserve(frame.len()).await;
        self.send_frame(frame, reservation);
    }

    /// Makes room for a message before its contents are read into memory.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        self.budget.reserve(bytes).await
    }

    pub fn send_frame(&self, frame: Vec<u8>, reservation: Reservation) {
        if let Some(outbox) = &locked(&self.state).outbox {
            let _ = outbox.send((frame, reservation));
        }
    }

    /// A message that cannot be encoded ends the link, as the runner would wait for it for ever.
    pub fn encode(&self, message: &ToRunner) -> Vec<u8> {
        let mut frame = Vec::new();
        if wire::encode(message, &mut frame).is_err() {
            self.hang_up();
            frame.clear();
        }
        frame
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
        let mut withdrawal = Withdrawal { link: self, id, was_sent: false };
        let exchange = async {
            self.send_within_budget(ToRunner::Ask { id, timeout: deadline, question }).await;
            withdrawal.was_sent = true;
            answer.await
        };
        match timeout(deadline.saturating_add(ANSWER_SLACK), exchange).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) => Err(Failure::new("the link to the host was lost")),
            Err(_) => Err(Failure::stopped("the host did not answer")),
        }
    }

    /// Asks, and does not wait for the answer.
    pub fn tell(&self, question: HostCall) {
        let id = self.next_question.fetch_add(1, Ordering::Relaxed);
        self.send(&ToRunner::Ask { id, timeout: ANSWER_SLACK, question });
    }

    /// For a question that a value answers. A timeout says how long was waited.
    pub async fn ask_value(
        &self,
        question: HostCall,
        deadline: Duration,
    ) -> Result<Value, Failure> {
        value_of(self.ask(question, deadline).await, deadline)
    }

    /// Ends the connection for good. The runner then stops its work by itself.
    pub fn hang_up(&self) {
        self.hang_up.cancel();
    }

    pub fn is_hung_up(&self) -> bool {
        self.hang_up.is_cancelled()
    }

    pub async fn close(&self) {
        self.hang_up();
        let task = locked(&self.state).task.take();
        if let Some(task) = task {
            let _ = task.await;
        }
    }

    async fn converse(
        self: Arc<Self>,
        connection: Connection,
        outgoing: mpsc::UnboundedReceiver<Frame>,
    ) {
        let Connection { mut input, output, last_words, closing, .. } = connection;
        let writer = tokio::spawn(write_frames(output, outgoing, Arc::clone(&self.budget)));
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
            // Unpacked notices are many times larger, so they stay packed until the run has room.
            let mut place = if is_packed { self.reserve_place().await } else { None };
            let messages =
                if is_packed { wire::unpack(&body)? } else { vec![wire::decode(&body)?] };
            let mut notices = Vec::new();
            for message in messages {
                if !matches!(message, FromRunner::Notice(_)) {
                    // Nothing may overtake them.
                    self.hand_over(std::mem::take(&mut notices), place.take()).await;
                }
                self.deliver(message, &mut notices).await;
            }
            self.hand_over(notices, place).await;
        }
    }

    async fn deliver(&self, message: FromRunner, notices: &mut Vec<Notice>) {
        match message {
            FromRunner::Heartbeat => {}
            FromRunner::Debug(text) => tracing::debug!("{}: {text}", self.host),
            FromRunner::Answer { id, answer } => {
                if let Some(asker) = locked(&self.state).questions.remove(&id) {
                    let _ = asker.send(answer);
                }
            }
            FromRunner::Guest { visit, notice } => {
                let guest = locked(&self.state).guests.get(&visit).cloned();
                if let Some(guest) = guest {
                    let _ = guest.send(notice).await;
                }
            }
            FromRunner::Notice(notice) => notices.push(notice),
        }
    }

    /// `None` if no run listens.
    async fn reserve_place(&self) -> Option<Place> {
        let (host, listener) = locked(&self.state).listener.clone()?;
        Some((host, listener.reserve_owned().await.ok()?))
    }

    async fn hand_over(&self, notices: Vec<Notice>, mut place: Option<Place>) {
        if notices.is_empty() {
            return;
        }
        if place.is_none() {
            place = self.reserve_place().await;
        }
        if let Some((host, permit)) = place {
            permit.send((host, LinkEvent::Notices(notices)));
        }
    }
}

struct Withdrawal<'a> {
    link: &'a Link,
    id: u64,
    was_sent: bool,
}

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        if locked(&self.link.state).questions.remove(&self.id).is_some() && self.was_sent {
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

pub fn value_of(answer: Result<HostReply, Failure>, deadline: Duration) -> Result<Value, Failure> {
    match answer {
        Ok(HostReply::Value(value)) => Ok(value),
        Ok(_) => Err(wrong_answer()),
        Err(failure) if failure.kind == FailureKind::Stopped => {
            Err(Failure::new(format!("timed out after {}: {failure}", describe(deadline))))
        }
        Err(failure) => Err(failure),
    }
}

pub fn wrong_answer() -> Failure {
    Failure::new("the host's answer does not fit the question")
}
