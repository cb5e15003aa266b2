//! Ends every descendant of this process, which must be a subreaper.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};

/// The time between TERM and KILL.
pub const GRACE: Duration = Duration::from_secs(3);
/// A process inside a blocked system call outlasts even KILL.
const KILL_TIMEOUT: Duration = Duration::from_secs(1);

/// Calls `pause` between looks at the tree. Returns the processes that could not be ended.
pub(super) fn end_descendants(mut pause: impl FnMut()) -> Vec<Pid> {
    let started = Instant::now();
    let mut warned: Vec<Pid> = Vec::new();
    loop {
        if is_childless() {
            return Vec::new();
        }
        let alive = descendants();
        if started.elapsed() > GRACE + KILL_TIMEOUT {
            return alive;
        }
        // A process may have exited since it was listed, so failures to signal mean nothing.
        for pid in alive {
            if started.elapsed() > GRACE {
                let _ = kill_process(pid, Signal::KILL);
            } else if !warned.contains(&pid) {
                let _ = kill_process(pid, Signal::TERM);
                let _ = kill_process(pid, Signal::CONT);
                warned.push(pid);
            }
        }
        pause();
    }
}

/// Reaps the children that have exited, and says whether those were all.
pub(super) fn is_childless() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return false,
            Err(_) => return true,
        }
    }
}

fn descendants() -> Vec<Pid> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry.file_name().to_str().and_then(parse_pid);
        if let Some((pid, parent)) = pid.and_then(|pid| Some((pid, parent_of(pid)?))) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut found = children.remove(&getpid()).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found
}

fn parent_of(pid: Pid) -> Option<Pid> {
    let stat = std::fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    // The name, in brackets, may hold anything. The state and the parent follow it.
    let stat = String::from_utf8_lossy(&stat);
    stat.rsplit_once(')')?.1.split_whitespace().nth(1).and_then(parse_pid)
}

fn parse_pid(text: &str) -> Option<Pid> {
    text.parse().ok().and_then(Pid::from_raw)
}
