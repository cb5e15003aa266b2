//! A conversation within a link's, about one visit: its notices come here, and not to the run.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use saltmarsh_model::Failure;
use saltmarsh_model::wire::{HostCall, HostReply, Notice};
use tokio::sync::mpsc;

use super::Link;
use crate::locked;

const MAX_QUEUED_NOTICES: usize = 16;

pub struct Guest {
    pub visit: u64,
    link: Arc<Link>,
    notices: mpsc::Receiver<Notice>,
}

impl Guest {
    pub fn new(link: &Arc<Link>) -> Self {
        let visit = link.next_question.fetch_add(1, Ordering::Relaxed);
        let (sender, notices) = mpsc::channel(MAX_QUEUED_NOTICES);
        locked(&link.state).guests.insert(visit, sender);
        Self { visit, link: Arc::clone(link), notices }
    }

    /// Each notice goes to `hear` before the answer is returned. Its failure ends the visit.
    pub async fn ask(
        mut self,
        call: HostCall,
        timeout: Duration,
        mut hear: impl FnMut(Notice) -> Result<(), Failure>,
    ) -> Result<HostReply, Failure> {
        let question = HostCall::Guest { visit: self.visit, call: Box::new(call) };
        let mut answer = std::pin::pin!(self.link.ask(question, timeout));
        loop {
            tokio::select! {
                biased;
                Some(notice) = self.notices.recv() => hear(notice)?,
                answer = &mut answer => {
                    while let Ok(notice) = self.notices.try_recv() {
                        hear(notice)?;
                    }
                    return answer;
                }
            }
        }
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        locked(&self.link.state).guests.remove(&self.visit);
    }
}
