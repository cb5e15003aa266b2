//! The messages between controller and runner. Both come from one build, so there is no version.

mod frames;
#[doc(hidden)]
pub mod lockout;
#[doc(hidden)]
pub mod orphans;
mod packing;

use std::path::PathBuf;
use std::time::Duration;

pub use frames::{decode, encode, read};
pub use packing::{PACKED, pack, unpack};
use serde::{Deserialize, Serialize};
pub use serde_bytes::ByteBuf;

use crate::Blob;
use crate::action_log::ActionLog;
pub use crate::compat::wire::*;
use crate::history::{self, Remember, Terms};
use crate::program::{Debt, Mode, Program, Source, Step, Task, Watcher};
use crate::promise::{Effect, Promise};
use crate::{Digest, Failure, Map, Outcome, Standing, Value};

/// Starts each line of the bootstrap, to tell it from banners and profiles.
pub const MARKER: &str = "saltmarsh-7f3a91c2";
pub const HEARTBEAT: Duration = Duration::from_secs(4);
/// After this much silence the runner stops its work.
pub const RUNNER_SILENCE_TIMEOUT: Duration = Duration::from_secs(18);
/// After this much the controller gives the host up. By then the runner has ended its commands.
pub const CONTROLLER_SILENCE_TIMEOUT: Duration = Duration::from_secs(24);
/// The longest frame that the controller takes from a host.
pub const MAX_FRAME: usize = 128 * 1024 * 1024;
/// The most file content in one reply.
pub const MAX_PIECE: u64 = 4 * 1024 * 1024;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToRunner {
    Heartbeat,
    Run(#[serde(with = "packing::program")] Program),
    Gate {
        gate: usize,
        standing: Standing,
        reason: String,
    },
    /// Start no more steps.
    Drain,
    /// End the running ones too.
    Cancel,
    /// A watcher on another host has reacted.
    Settle(Watcher),
    Ask {
        id: u64,
        timeout: Duration,
        question: HostCall,
    },
    /// The answer is no longer wanted.
    Withdraw {
        id: u64,
    },
    Reply {
        id: u64,
        reply: Result<ControllerReply, Failure>,
    },
    /// Report each command from now on.
    Debug,
    /// Comes before the program that it is for.
    Controls(Box<Controls>),
    Lockout(lockout::Order),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromRunner {
    Heartbeat,
    Notice(Notice),
    Answer {
        id: u64,
        answer: Result<HostReply, Failure>,
    },
    /// A line for `--debug`.
    Debug(String),
    /// It concerns this visit, and not the program.
    Guest {
        visit: u64,
        notice: Notice,
    },
}

/// How a program is to be run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Controls {
    /// Report all that commands print, and not only the last line of a long one.
    pub follow: bool,
    /// States of other hosts will run beside the program's own.
    pub has_visits: bool,
    /// The `onchanges` steps that stay due until they have succeeded.
    pub repeated: Vec<usize>,
    /// The steps that may share a package transaction with their neighbours.
    pub aggregated: Vec<usize>,
    /// In a dry run too, which says what would be too large to keep.
    pub remember: Option<Remember>,
    /// For the steps whose terms are not the default ones.
    pub terms: Vec<(usize, Terms)>,
    pub guard: Option<lockout::Guard>,
    pub highstate: Option<orphans::Highstate>,
}

/// One attempt at a state of another host, which has delegated it to this one.
#[derive(Debug, Serialize, Deserialize)]
pub struct Visit {
    pub step: Step,
    /// That of the run. A `peek` changes nothing in either mode.
    pub mode: Mode,
    pub peek: bool,
    pub react: bool,
    /// Dry run: it runs only after a failure, so later states should not count on it.
    pub unlikely: bool,
    /// Dry run: the last state before it, on its own host, that has work to do.
    pub after: Option<String>,
    /// The id of the state's own host, and the step's place in that host's program.
    pub visitor: (String, usize),
    pub terms: Terms,
}

/// A file that the controller may pass on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FileFacts {
    pub blob: Blob,
    /// Every user of the host can read it.
    pub is_public: bool,
}

/// The runner's first frame.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Greeting {
    pub grains: Map,
    /// Differs after each reboot.
    pub boot: String,
    /// The contents of /etc/salt/grains.
    pub custom_grains: Option<ByteBuf>,
    /// What states of other hosts still owe to changes made here.
    pub debts: Vec<Debt>,
    /// A highstate has noted something that it made.
    pub has_ledger: bool,
}

/// What a runner reports about its program.
#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    Started {
        step: usize,
    },
    /// The step cannot start until the gate opens.
    Waiting {
        step: usize,
        gate: usize,
    },
    Progress {
        step: usize,
        text: String,
    },
    Finished {
        step: usize,
        outcome: Outcome,
        blocked_by: Option<Source>,
        /// In a dry run, what it would do.
        promise: Promise,
    },
    Request {
        id: u64,
        request: ControllerCall,
    },
    Withdraw {
        id: u64,
    },
    /// The step is about to end this boot, and the link with it.
    Rebooting {
        step: usize,
        boot: String,
    },
    /// Whole lines that a command of the step has printed.
    Output {
        step: usize,
        text: String,
    },
    /// The step failed in an earlier run, and has not succeeded since.
    FailedBefore {
        step: usize,
    },
    /// The program did not start.
    Refused(Refusal),
    Done,
    /// Something that the admin must know of a step, which goes on.
    Warning {
        step: usize,
        text: String,
    },
    /// The host has changed, and waits for a new login. Each request has a number.
    Prove(u64),
    /// None came. It ends the program, in place of `Done`.
    Unproven(Option<lockout::TookBack>),
    /// The controller of an earlier run never heard of this.
    TookBackEarlier(lockout::TookBack),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Refusal {
    Locked {
        holder: String,
    },
    /// The plan has been applied here before.
    Replay,
    Unready(String),
}

/// What the controller asks of a host.
#[derive(Debug, Serialize, Deserialize)]
pub enum HostCall {
    Call {
        function: String,
        arguments: Vec<Value>,
        keywords: Map,
    },
    /// Calls a function of `program`, which is `file` in the tree.
    CallExtension {
        file: String,
        program: ByteBuf,
        function: String,
        arguments: Vec<Value>,
        keywords: Map,
    },
    ReadFile(PathBuf),
    /// Runs a host's state as part of `step`, which runs in the controller. Its actions are held
    /// to that step's promise, and go into that step's log.
    Nested {
        step: usize,
        task: Box<Task>,
        mode: Mode,
        /// Dry run: later states are to see its effects.
        carry: bool,
    },
    /// `step`, which runs in the controller, is about to change these keys.
    #[doc(hidden)]
    KeepKeys {
        step: usize,
        keys: Box<crate::kept_keys::KeptKeys>,
        undoes: Option<crate::kept_keys::KeysOf>,
    },
    #[doc(hidden)]
    KeptKeys(crate::kept_keys::KeysOf),
    /// Dry run: `step` has effects on the host that cannot be forecast.
    Unforeseen {
        step: usize,
    },
    /// The released form of `Nested`. It names no step, so it can only be a dry run.
    #[doc(hidden)]
    Perform {
        id: String,
        task: Box<Task>,
        mode: Mode,
    },
    /// Opens a TCP connection, as the host sees the network.
    Dial {
        host: String,
        port: u16,
    },
    Receive {
        stream: u64,
    },
    Send {
        stream: u64,
        bytes: ByteBuf,
    },
    Hangup {
        stream: u64,
    },
    ReleaseLock,
    /// Starts a program that stays to answer messages, as a stream.
    Start {
        command: Vec<String>,
    },
    /// Sends a message to such a program, and waits for its answer.
    Exchange {
        stream: u64,
        message: ByteBuf,
        /// The step that the program works for. In `Apply` it may change anything.
        step: Option<(usize, Mode)>,
    },
    /// Takes the lock before there is a program.
    Lock {
        holder: String,
    },
    /// Only inside `Guest`.
    Visit(Box<Visit>),
    /// A call that belongs to a visit. The notices that it causes carry the visit's number.
    Guest {
        visit: u64,
        call: Box<HostCall>,
    },
    DescribeFile(PathBuf),
    ReadPiece {
        path: PathBuf,
        offset: u64,
        length: u64,
    },
    History(history::Question),
    Login(lockout::Login),
    Orphans(orphans::Highstate),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum HostReply {
    Value(Value),
    Outcome(Outcome),
    Stream(u64),
    Nested {
        outcome: Outcome,
        effects: Vec<Effect>,
    },
    /// The host as it is under the lock, or who has the lock.
    Locked(Result<Greeting, String>),
    Visited {
        result: Result<Outcome, Failure>,
        promise: Promise,
        log: ActionLog,
    },
    File(Option<FileFacts>),
    History(history::Answer),
    Login(lockout::Found),
    /// In the order in which they can be removed.
    Orphans(Vec<orphans::Orphan>),
    #[doc(hidden)]
    Keys(Box<crate::kept_keys::KeysBack>),
}

/// What a runner asks of the controller. It can name only its own steps and their contents.
#[derive(Debug, Serialize, Deserialize)]
pub enum ControllerCall {
    Supply {
        step: usize,
    },
    Pieces(Vec<Piece>),
    /// Makes one attempt at a state that runs in the controller.
    Attempt {
        step: usize,
        /// A look ahead for a `prereq`, which changes nothing even in a real run.
        peek: bool,
        react: bool,
        timeout: Duration,
    },
    /// The released form of `Attempt`. Its promise is not used, and its mode cannot make a dry
    /// run real.
    #[doc(hidden)]
    Delegate {
        step: usize,
        mode: Mode,
        react: bool,
        timeout: Duration,
        promise: Option<Promise>,
    },
    /// Whether a guard holds whose function only the controller can call.
    Guard {
        step: usize,
        /// Its place among the step's `onlyif` guards, followed by its `unless` guards.
        place: usize,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub digest: Digest,
    pub offset: u64,
    pub length: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ControllerReply {
    Supplied(ByteBuf),
    Pieces(Vec<ByteBuf>),
    /// Answers `Delegate`.
    #[doc(hidden)]
    Outcome(Outcome),
    /// Answers `Attempt`.
    Delegated {
        result: Result<Outcome, Failure>,
        /// Dry run: all that the state may do, its nested host states included.
        promise: Promise,
        /// What the controller itself performed, however the attempt ended.
        log: ActionLog,
    },
    Holds(bool),
    /// Answers `Supply` in a dry run: this state of another host may yet write the source.
    KnownAfter(String),
}
