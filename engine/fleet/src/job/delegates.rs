//! `delegate_to`: reaches the hosts that other hosts' states run on.

use super::Job;
use crate::Faults;

impl Job {
    pub(super) async fn reach_delegates(self) -> Result<Self, Faults> {
        Ok(self)
    }
}
