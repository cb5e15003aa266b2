//! How far `etcd.running` has come.

use std::sync::{Mutex, MutexGuard, PoisonError};

use saltmarsh_model::{Map, duration};
use saltmarsh_network_modules::Vantage;

/// What has been done and what is awaited, kept outside the work that a timeout drops.
pub struct Progress<'a> {
    host: &'a dyn Vantage,
    notes: Mutex<(Map, String)>,
}

impl<'a> Progress<'a> {
    pub fn new(host: &'a dyn Vantage) -> Self {
        let progress = Self { host, notes: Mutex::default() };
        progress.wait_for("etcd has not answered yet".into());
        progress
    }

    fn notes(&self) -> MutexGuard<'_, (Map, String)> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, change: &str, value: &str) {
        self.notes().0.set(change, value);
    }

    pub fn done(&self) -> Map {
        self.notes().0.clone()
    }

    pub fn wait_for(&self, reason: String) {
        self.notes().1 = reason;
        self.host.report_waiting(self.waiting());
    }

    pub fn waiting(&self) -> String {
        let (limit, id) = (duration::describe(self.host.limit()), self.host.id());
        format!("waiting up to {limit} for a linearizable read through {id}: {}", self.notes().1)
    }
}
