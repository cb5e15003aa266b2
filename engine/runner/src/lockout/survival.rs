//! Lets the runner outlive the ssh session that started it.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::{Signal, geteuid};
use saltmarsh_host_modules::process::{Command, dismiss_idle_keeper};
use saltmarsh_host_modules::{Action, Attempt, Host};

use crate::sync::locked;

const MOVE_TIMEOUT: Duration = Duration::from_secs(5);
const MOVE_POLL: Duration = Duration::from_millis(5);
const SYSTEMD: [&str; 3] =
    ["org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"];

static IS_IGNORING: Mutex<bool> = Mutex::new(false);

/// A session ends with SIGHUP, or with the SIGTERM that sudo passes on. Rust ignores SIGPIPE.
pub fn ignore_signals(ignore: bool) {
    type Handler = Option<extern "C" fn(c_int)>;
    unsafe extern "C" {
        fn signal(number: c_int, handler: Handler) -> usize;
    }
    // Unlike SIG_IGN, a handler is not inherited by the commands that states run.
    extern "C" fn do_nothing(_: c_int) {}

    if std::mem::replace(&mut *locked(&IS_IGNORING), ignore) != ignore {
        for number in [Signal::HUP, Signal::TERM] {
            // SAFETY: the handler does nothing, and a null one is SIG_DFL.
            unsafe { signal(number.as_raw(), ignore.then_some(do_nothing)) };
        }
    }
}

/// logind may kill all that is in a session's scope, so the runner moves to a scope of its own.
pub fn leave_session() {
    let unit = format!("saltmarsh-{}.scope", std::process::id());
    let has_moved =
        || std::fs::read_to_string("/proc/self/cgroup").is_ok_and(|it| it.contains(&unit));
    if !Path::new("/run/systemd/system").exists() || has_moved() {
        return;
    }
    let pid = std::process::id().to_string();
    let manager = if geteuid().is_root() { "--system" } else { "--user" };
    let start = Command::system("busctl").args([manager, "call"]).args(SYSTEMD);
    let start = start.args(["StartTransientUnit", "ssa(sv)a(sa(sv))", &unit, "fail"]);
    let start =
        start.args(["2", "PIDs", "au", "1", &pid, "CollectMode", "s", "inactive-or-failed", "0"]);
    let attempt = Attempt::unsupervised(MOVE_TIMEOUT);
    // A host without a bus has no logind either.
    if Host::default().actor(&attempt).perform(&Action::Run(start)).is_ok() {
        while !has_moved() && attempt.sleep(MOVE_POLL).is_ok() {}
    }
    // It has stayed behind.
    dismiss_idle_keeper();
}
