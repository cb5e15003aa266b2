//! The reactions that are still due on a host, kept on disk so that no restart is lost.
//!
//! A debt is written before the change that causes it, and struck out after the reaction. An
//! `onchanges` state that fails has paid its debt, and is noted as failed until it succeeds.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use saltmarsh_model::program::{Debt, Watcher};
use serde::{Deserialize, Serialize};

use crate::store;

const FILE: &str = "journal";
const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
struct Stored<Debts> {
    version: u32,
    debts: Debts,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    failed: Vec<String>,
}

#[derive(Default)]
pub struct Journal {
    folder: PathBuf,
    debts: Vec<Debt>,
    /// The identities of states.
    failed: Vec<String>,
}

impl Journal {
    pub fn open(folder: &Path) -> Result<Self, String> {
        let path = folder.join(FILE);
        let stored = match fs::read(&path) {
            Ok(stored) => parse(&stored),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Ok(Stored { version: VERSION, debts: Vec::new(), failed: Vec::new() })
            }
            Err(error) => Err(format!("cannot be read: {error}")),
        };
        let Stored { debts, failed, .. } =
            stored.map_err(|cause| format!("the journal {} {cause}", path.display()))?;
        Ok(Self { folder: folder.to_owned(), debts, failed })
    }

    pub fn debts(&self) -> &[Debt] {
        &self.debts
    }

    /// Returns the watchers that were not in debt before.
    pub fn record(&mut self, watchers: &[Watcher], cause: &str) -> io::Result<Vec<Watcher>> {
        let is_new = |watcher: &&Watcher| self.debts.iter().all(|debt| debt.watcher != **watcher);
        let new: Vec<Watcher> = watchers.iter().filter(is_new).cloned().collect();
        let added =
            new.iter().map(|watcher| Debt { watcher: watcher.clone(), cause: cause.into() });
        self.replace(self.debts.iter().cloned().chain(added).collect())?;
        Ok(new)
    }

    /// If the disk refuses, the debt stays, and the worst that follows is one restart too many.
    pub fn strike_out(&mut self, is_settled: impl Fn(&Watcher) -> bool) {
        if self.debts.iter().any(|debt| is_settled(&debt.watcher)) {
            let open = self.debts.iter().filter(|debt| !is_settled(&debt.watcher));
            let _ = self.replace(open.cloned().collect());
        }
    }

    pub fn replace(&mut self, debts: Vec<Debt>) -> io::Result<()> {
        self.store(debts, self.failed.clone())
    }

    pub fn failed(&self) -> &[String] {
        &self.failed
    }

    pub fn replace_failed(&mut self, failed: Vec<String>) -> io::Result<()> {
        self.store(self.debts.clone(), failed)
    }

    fn store(&mut self, debts: Vec<Debt>, failed: Vec<String>) -> io::Result<()> {
        if debts == self.debts && failed == self.failed {
            return Ok(());
        } else if debts.is_empty() && failed.is_empty() {
            fs::remove_file(self.folder.join(FILE))?;
        } else {
            store::replace(
                &self.folder,
                FILE,
                &serde_json::to_vec(&Stored {
                    version: VERSION,
                    debts: &debts,
                    failed: failed.clone(),
                })?,
            )?;
        }
        (self.debts, self.failed) = (debts, failed);
        Ok(())
    }
}

fn parse(stored: &[u8]) -> Result<Stored<Vec<Debt>>, String> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let damaged =
        |error| format!("is damaged ({error}); restart the services that it names, then remove it");
    match serde_json::from_slice::<Header>(stored).map_err(damaged)?.version {
        VERSION => serde_json::from_slice(stored).map_err(damaged),
        other => Err(format!("has version {other}, from a newer saltmarsh; upgrade this one")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debts_survive_until_struck_out() {
        let folder = tempfile::tempdir().unwrap();
        let watchers = [Watcher { host: None, identity: "service:web".into(), onchanges: false }];
        assert_eq!(Journal::open(folder.path()).unwrap().record(&watchers, "a").unwrap(), watchers);

        let mut journal = Journal::open(folder.path()).unwrap();
        assert_eq!(journal.record(&watchers, "b").unwrap(), []);
        assert_eq!(journal.debts()[0].cause, "a");
        journal.strike_out(|watcher| *watcher == watchers[0]);
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn a_newer_or_damaged_journal_is_refused() {
        assert!(parse(br#"{"version": 2}"#).unwrap_err().contains("newer saltmarsh"));
        assert!(parse(br#"{"version": 1, "deb"#).unwrap_err().contains("damaged"));
    }
}
