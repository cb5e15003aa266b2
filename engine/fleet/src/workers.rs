//! The threads on which templates render and files are read.
//!
//! A template blocks its thread while it waits for a host, or for other hosts' pillar, and what it
//! waits for may need a thread too. In one pool of fixed size that can deadlock. So each kind of
//! work has its own permits, and waits only for kinds that come later in [`Lane`].

use std::cell::RefCell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, Weak, mpsc};

use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio_util::sync::CancellationToken;

use crate::tasks::locked;

/// Templates recurse. Their limits refuse long before this is used up.
const STACK_SIZE: usize = 64 << 20;
/// Most of these wait for a host. Only a few compute at a time.
const MAX_LATE_RENDERS: usize = 256;
const MAX_MINE_CALLS: usize = 32;
const MAX_DISK_READS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    /// Rendering at a state's turn.
    Late,
    Compile,
    Pillar,
    /// One host's answer to `mine.get`.
    Mine,
    Disk,
}

pub struct Workers {
    /// By `Lane`.
    lanes: [Arc<Semaphore>; 5],
    /// Held while rendering, and given back while waiting.
    computing: Arc<Semaphore>,
    /// The threads end when this is dropped.
    idle: Arc<Mutex<Vec<Thread>>>,
}

#[derive(Clone)]
struct Thread(mpsc::Sender<(Work, Thread)>);

type Work = Box<dyn FnOnce() + Send>;

/// What the work on this thread needs in order to wait.
struct Current {
    runtime: Handle,
    computing: Option<OwnedSemaphorePermit>,
    abandoned: CancellationToken,
}

thread_local! {
    static CURRENT: RefCell<Option<Current>> = const { RefCell::new(None) };
}

impl Workers {
    pub fn new() -> Self {
        let renders = 4 * std::thread::available_parallelism().map_or(1, usize::from).min(32);
        let permits = |count| Arc::new(Semaphore::new(count));
        Self {
            lanes: [MAX_LATE_RENDERS, renders, renders, MAX_MINE_CALLS, MAX_DISK_READS]
                .map(permits),
            computing: permits(renders),
            idle: Arc::default(),
        }
    }

    /// Fails if no thread can be started. If the future is dropped, `work` keeps its permits until
    /// it returns, and its calls of [`wait`] fail.
    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        let permit = Arc::clone(&self.lanes[lane as usize]).acquire_owned().await;
        let computing = match lane {
            Lane::Disk => None,
            _ => Arc::clone(&self.computing).acquire_owned().await.ok(),
        };
        let abandoned = CancellationToken::new();
        let _abandon_on_drop = abandoned.clone().drop_guard();
        let current = Current { runtime: Handle::current(), computing, abandoned };
        let (sender, result) = oneshot::channel();
        self.start(Box::new(move || {
            let runtime = current.runtime.clone();
            let _entered = runtime.enter();
            CURRENT.set(Some(current));
            let result = catch_unwind(AssertUnwindSafe(work));
            drop((CURRENT.take(), permit));
            let _ = sender.send(result);
        }))?;
        Ok(result.await.map_err(io::Error::other)?.unwrap_or_else(|panic| resume_unwind(panic)))
    }

    fn start(&self, work: Work) -> io::Result<()> {
        let idle = locked(&self.idle).pop();
        let thread = idle.map_or_else(|| Thread::spawn(Arc::downgrade(&self.idle)), Ok)?;
        thread.0.send((work, thread.clone())).map_err(|_| io::Error::other("a thread has ended"))
    }
}

impl Thread {
    fn spawn(idle: Weak<Mutex<Vec<Self>>>) -> io::Result<Self> {
        let (sender, queue) = mpsc::channel::<(Work, Self)>();
        let builder = std::thread::Builder::new().name("worker".into()).stack_size(STACK_SIZE);
        builder.spawn(move || {
            for (work, this) in queue {
                work();
                if let Some(idle) = idle.upgrade() {
                    locked(&idle).push(this);
                }
            }
        })?;
        Ok(Self(sender))
    }
}

/// Blocks a worker until `future`, which runs on the runtime, is ready. `None` if the work has
/// been abandoned or the runtime has shut down.
pub fn wait<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> Option<T> {
    let (runtime, abandoned) = CURRENT.with_borrow(|current| match current {
        Some(current) => Some((current.runtime.clone(), current.abandoned.clone())),
        // An embedder may keep a `Scope`, and render with it on a thread of its own.
        None => Some((Handle::try_current().ok()?, CancellationToken::new())),
    })?;
    let future = async move { abandoned.run_until_cancelled(future).await };
    without_computing(|| block_on(&runtime, future)).flatten()
}

/// Lets another template compute while `work` blocks.
pub fn without_computing<T>(work: impl FnOnce() -> T) -> T {
    let released = CURRENT.with_borrow_mut(|current| {
        let current = current.as_mut()?;
        Some((current.runtime.clone(), Arc::clone(current.computing.take()?.semaphore())))
    });
    let result = work();
    if let Some((runtime, computing)) = released {
        let permit = block_on(&runtime, computing.acquire_owned()).and_then(Result::ok);
        CURRENT.with_borrow_mut(|current| current.as_mut().map(|it| it.computing = permit));
    }
    result
}

/// `Handle::block_on` would panic if the runtime shut down under a timer.
fn block_on<T: Send + 'static>(
    runtime: &Handle,
    future: impl Future<Output = T> + Send + 'static,
) -> Option<T> {
    let (sender, result) = mpsc::sync_channel(1);
    runtime.spawn(async move { drop(sender.send(future.await)) });
    result.recv().ok()
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::sync::Barrier;

    use super::*;

    #[tokio::test]
    async fn work_that_waits_lets_other_work_compute() {
        let (workers, barrier) = (Workers::new(), Arc::new(Barrier::new(MAX_LATE_RENDERS)));
        let meet = |_| {
            let barrier = Arc::clone(&barrier);
            workers.run(Lane::Late, move || wait(async move { barrier.wait().await.is_leader() }))
        };
        let met = join_all((0..2 * MAX_LATE_RENDERS).map(meet)).await;
        assert_eq!(met.iter().filter(|it| matches!(it, Ok(Some(true)))).count(), 2);
    }

    #[tokio::test]
    async fn abandoned_work_stops_waiting() {
        let workers = Workers::new();
        let ((started, has_started), (ended, has_ended)) = (oneshot::channel(), oneshot::channel());
        let work = move || {
            started.send(()).unwrap();
            ended.send(wait(std::future::pending::<()>())).unwrap();
        };
        tokio::select! {
            _ = workers.run(Lane::Late, work) => {}
            _ = has_started => {}
        }
        assert_eq!(has_ended.await, Ok(None));
    }
}
