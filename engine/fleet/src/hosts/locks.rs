//! `--wait-lock`: waits until other runs have let go of the hosts.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use saltmarsh_model::wire::{HostCall, HostReply};
use tokio::time::Instant;

use super::Fleet;
use crate::locked;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(500);

impl Fleet {
    /// Takes the locks of all `hosts` or of none, so that two runs cannot wait for each other.
    /// `report` hears of a host that is locked, and of its holder, after each try. Whatever keeps
    /// a lock from us in the end is left for the run to report.
    pub async fn wait_for_locks(
        self: &Arc<Self>,
        hosts: &[usize],
        holder: &str,
        timeout: Duration,
        mut report: impl FnMut(usize, &str),
    ) {
        let started = Instant::now();
        loop {
            let refusals = join_all(hosts.iter().map(|&host| self.try_lock(host, holder))).await;
            let mut refusals = hosts.iter().zip(refusals);
            let Some((host, other)) = refusals.find_map(|(host, it)| Some((*host, it?))) else {
                return;
            };
            let left = timeout.saturating_sub(started.elapsed());
            if left.is_zero() {
                return;
            }
            report(host, &other);
            let links = hosts.iter().filter_map(|&host| self.link(host));
            join_all(links.map(|link| link.ask(HostCall::ReleaseLock, ANSWER_TIMEOUT))).await;
            // Two runs that wait must not keep trying at the same moment.
            tokio::time::sleep(PAUSE.mul_f64(0.5 + fastrand::f64()).min(left)).await;
        }
    }

    /// Who else has the lock, if anyone has.
    async fn try_lock(self: &Arc<Self>, host: usize, holder: &str) -> Option<String> {
        let greeting = self.greeting(host).await.ok()?;
        let question = HostCall::Lock { holder: holder.to_owned() };
        let Ok(HostReply::Locked(answer)) = self.link(host)?.ask(question, ANSWER_TIMEOUT).await
        else {
            return None;
        };
        // The run that was waited for may have changed the host's grains and debts.
        answer.map(|fresh| *locked(greeting) = fresh).err()
    }
}
