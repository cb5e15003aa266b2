//! Threads that are used again, as starting one costs more than most states do.

use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

use saltmarsh_host_modules::Result;
use saltmarsh_model::Failure;

use crate::sync::locked;

const MAX_IDLE: usize = 8;

type Job = Box<dyn FnOnce() + Send>;

static IDLE: Mutex<Vec<Sender<Job>>> = Mutex::new(Vec::new());

/// Starts `job` at once. It never waits for another, which may be stuck for good.
pub fn start(job: impl FnOnce() + Send + 'static) -> Result<()> {
    let idle = locked(&IDLE).pop();
    let worker = idle.map_or_else(new_worker, Ok)?;
    worker.send(Box::new(job)).map_err(|_| Failure::new("cannot start a thread"))
}

fn new_worker() -> Result<Sender<Job>> {
    let (worker, jobs) = channel::<Job>();
    let own = worker.clone();
    let serve = move || {
        for job in jobs {
            job();
            let mut idle = locked(&IDLE);
            if idle.len() >= MAX_IDLE {
                return;
            }
            idle.push(own.clone());
        }
    };
    let started = std::thread::Builder::new().spawn(serve);
    started.map(|_| worker).map_err(|error| Failure::io("cannot start a thread", &error))
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier};

    use super::*;

    #[test]
    fn no_job_waits_for_another() {
        for _ in 0..3 {
            let all_running = Arc::new(Barrier::new(2 * MAX_IDLE + 1));
            let (done, results) = channel();
            for number in 0..2 * MAX_IDLE {
                let (all_running, done) = (Arc::clone(&all_running), done.clone());
                start(move || {
                    all_running.wait();
                    done.send(number).unwrap();
                })
                .unwrap();
            }
            all_running.wait();
            drop(done);
            assert_eq!(results.iter().count(), 2 * MAX_IDLE);
        }
    }
}
