//! The reactions that are still due on a host, kept on disk so that no restart is lost.
//!
//! A debt is written before the change that causes it, and struck out after the reaction. An
//! `onchanges` state that fails has paid its debt, and is noted as failed until it succeeds.

mod paid;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use saltmarsh_model::program::{Debt, Watcher};
use serde::{Deserialize, Serialize};

use self::paid::Paid;
use crate::store;

const FILE: &str = "journal";
const VERSION: u32 = 1;
/// A journal with more debts than this is not written anew for each that is paid.
const LONG: usize = 32;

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
    /// As the file lists them, with `None` for those that have been struck out since.
    debts: Vec<Option<Debt>>,
    /// The places in `debts` of each watcher that is still in debt.
    places: HashMap<Watcher, Vec<usize>>,
    /// The identities of states.
    failed: Vec<String>,
    /// Only for a long journal that this run has written.
    paid: Option<Paid>,
}

impl Journal {
    pub fn open(folder: &Path) -> Result<Self, String> {
        let path = folder.join(FILE);
        let stored = match fs::read(&path) {
            Ok(bytes) => parse(&bytes).map(|stored| (stored, paid::read(folder, &bytes))),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Self { folder: folder.to_owned(), ..Self::default() });
            }
            Err(error) => Err(format!("cannot be read: {error}")),
        };
        let (Stored { debts, failed, .. }, paid) =
            stored.map_err(|cause| format!("the journal {} {cause}", path.display()))?;
        let open = debts.into_iter().enumerate().filter(|(place, _)| !paid.contains(place));
        Ok(Self::holding(folder.to_owned(), open.map(|(_, debt)| debt).collect(), failed))
    }

    fn holding(folder: PathBuf, debts: Vec<Debt>, failed: Vec<String>) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        for (place, debt) in debts.iter().enumerate() {
            places.entry(debt.watcher.clone()).or_default().push(place);
        }
        Self { folder, debts: debts.into_iter().map(Some).collect(), places, failed, paid: None }
    }

    pub fn debts(&self) -> Vec<Debt> {
        self.debts.iter().flatten().cloned().collect()
    }

    /// Returns the watchers that were not in debt before.
    pub fn record(&mut self, watchers: &[Watcher], cause: &str) -> io::Result<Vec<Watcher>> {
        let is_new = |watcher: &&Watcher| !self.places.contains_key(*watcher);
        let new: Vec<Watcher> = watchers.iter().filter(is_new).cloned().collect();
        if !new.is_empty() {
            let added = new.iter().map(|it| Debt { watcher: it.clone(), cause: cause.into() });
            self.replace(self.debts().into_iter().chain(added).collect())?;
        }
        Ok(new)
    }

    /// If the disk refuses, the debt stays, and the worst that follows is one restart too many.
    pub fn strike_out(&mut self, settled: &[Watcher]) {
        let places = settled.iter().filter_map(|watcher| self.places.get(watcher)).flatten();
        let places: BTreeSet<usize> = places.copied().collect();
        if places.is_empty() {
            return;
        }
        // Writing the rest anew for each of many watchers would be quadratic.
        let is_mostly_open = self.places.len().saturating_sub(places.len()) > self.debts.len() / 2;
        if is_mostly_open && self.paid.as_mut().is_some_and(|paid| paid.add(&places).is_ok()) {
            places.into_iter().for_each(|place| self.debts[place] = None);
            settled.iter().for_each(|watcher| drop(self.places.remove(watcher)));
            return;
        }
        self.paid = None;
        let open = self.debts.iter().enumerate().filter(|(place, _)| !places.contains(place));
        let _ = self.replace(open.filter_map(|(_, debt)| debt.clone()).collect());
    }

    pub fn replace(&mut self, debts: Vec<Debt>) -> io::Result<()> {
        self.store(debts, self.failed.clone())
    }

    pub fn failed(&self) -> &[String] {
        &self.failed
    }

    pub fn replace_failed(&mut self, failed: Vec<String>) -> io::Result<()> {
        self.store(self.debts(), failed)
    }

    fn store(&mut self, debts: Vec<Debt>, failed: Vec<String>) -> io::Result<()> {
        if debts.iter().eq(self.debts.iter().flatten()) && failed == self.failed {
            return Ok(());
        }
        // A later journal may have the very same text, and must not count as paid.
        self.paid = None;
        paid::remove(&self.folder)?;
        let mut paid = None;
        if debts.is_empty() && failed.is_empty() {
            fs::remove_file(self.folder.join(FILE))?;
        } else {
            let stored = Stored { version: VERSION, debts: &debts, failed: failed.clone() };
            let bytes = serde_json::to_vec(&stored)?;
            store::replace(&self.folder, FILE, &bytes)?;
            paid = (debts.len() > LONG).then(|| Paid::new(&self.folder, &bytes));
        }
        *self = Self { paid, ..Self::holding(self.folder.clone(), debts, failed) };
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
        journal.strike_out(&watchers);
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }

    fn watchers(count: usize) -> Vec<Watcher> {
        let watcher = |n| Watcher { host: None, identity: format!("cmd:w{n}"), onchanges: false };
        (0..count).map(watcher).collect()
    }

    fn due(folder: &Path) -> Vec<Watcher> {
        Journal::open(folder).unwrap().debts().into_iter().map(|debt| debt.watcher).collect()
    }

    #[test]
    fn a_long_journal_is_exact_after_each_payment_and_seldom_rewritten() {
        let (folder, watchers) = (tempfile::tempdir().unwrap(), watchers(100));
        let mut journal = Journal::open(folder.path()).unwrap();
        journal.record(&watchers, "a").unwrap();
        let mut texts = BTreeSet::new();
        for paid in 1..=watchers.len() {
            journal.strike_out(&watchers[paid - 1..paid]);
            assert_eq!(due(folder.path()), watchers[paid..]);
            texts.insert(fs::read(folder.path().join(FILE)).ok());
        }
        assert!(texts.len() <= LONG, "{}", texts.len());
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn old_payments_never_count_for_new_debts() {
        let (folder, watchers) = (tempfile::tempdir().unwrap(), watchers(40));
        let mut killed = Journal::open(folder.path()).unwrap();
        killed.record(&watchers, "a").unwrap();
        killed.strike_out(&watchers[..1]);
        // The admin forgives what is due, and the same change happens again.
        fs::remove_file(folder.path().join(FILE)).unwrap();
        Journal::open(folder.path()).unwrap().record(&watchers, "a").unwrap();
        assert_eq!(due(folder.path()), watchers);
    }

    #[test]
    fn payments_of_version_1_open_without_a_torn_last_line() {
        let folder = tempfile::tempdir().unwrap();
        let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/formats");
        fs::copy(samples.join("journal-1.json"), folder.path().join(FILE)).unwrap();
        let all = due(folder.path());
        let sample = fs::read_to_string(samples.join("journal-paid-1.jsonl")).unwrap();
        for (text, left) in
            [(sample.clone() + "1", &all[1..]), (sample.replace(":1,", ":2,"), &all)]
        {
            fs::write(folder.path().join("journal.paid"), text).unwrap();
            assert_eq!(due(folder.path()), left);
        }
    }

    #[test]
    fn a_newer_or_damaged_journal_is_refused() {
        assert!(parse(br#"{"version": 2}"#).unwrap_err().contains("newer saltmarsh"));
        assert!(parse(br#"{"version": 1, "deb"#).unwrap_err().contains("damaged"));
    }
}
