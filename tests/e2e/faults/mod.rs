//! Nothing hangs and nothing is left behind: deadlines, lost links, interrupts, locks and restarts.

mod deadlines;
mod half_way;
mod interrupts;
mod links;
mod readers;
mod reboots;
mod resources;
mod restarts;

use crate::support::{Lab, wait_until};

/// A command that ignores TERM, with one child in its own session and one that is orphaned.
const STUBBORN: &str =
    "trap '' TERM; setsid sleep 7001 & (setsid sleep 7002 &); touch /started; sleep 7003";

fn sleepers(lab: &Lab, host: &str) -> String {
    lab.try_sh(host, "pgrep --list-full --exact sleep | grep -o 'sleep 700.' | sort").stdout
}

fn wait_until_started(lab: &Lab, host: &str) {
    wait_until("the command has started", || lab.exists(host, "/started"));
}

fn wait_until_no_sleeper(lab: &Lab, host: &str) {
    wait_until("the command's processes have ended", || sleepers(lab, host).is_empty());
}
