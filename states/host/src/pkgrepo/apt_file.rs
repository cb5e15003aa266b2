//! A file of apt's sources. What is not edited keeps its text.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::{Observer, Result};

use super::apt_entry::Entry;
use super::apt_stanza;
use crate::Diff;
use crate::editing::{Document, appended};

pub const MAIN_LIST: &str = "/etc/apt/sources.list";

pub struct File {
    pub path: PathBuf,
    document: Document,
    text: String,
    /// Some line or stanza has more than entries that were removed.
    holds_more: bool,
}

impl File {
    pub fn observe(path: PathBuf, host: &Observer<'_>) -> Result<Self> {
        let document = Document::with_parents(&path, host)?;
        Ok(Self { path, text: document.text_or_nothing().to_owned(), document, holds_more: true })
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.document.path() == other.document.path()
    }

    pub fn is_deb822(&self) -> bool {
        self.path.extension().is_some_and(|it| it == "sources")
    }

    fn blocks(&self) -> impl Iterator<Item = (&str, Vec<Entry>)> {
        let is_deb822 = self.is_deb822();
        self.text.split_inclusive(if is_deb822 { "\n\n" } else { "\n" }).map(move |text| {
            match is_deb822 {
                true => (text, Entry::from_stanza(text)),
                false => (text, Vec::from_iter(Entry::from_line(text))),
            }
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.blocks().flat_map(|(_, entries)| entries)
    }

    /// The entry to correct: one that is enabled, if there is a choice.
    pub fn find(&self, wanted: &Entry) -> Option<Entry> {
        self.entries().filter(|entry| wanted.overlaps(entry)).min_by_key(|entry| !entry.enabled)
    }

    fn write(&self, entry: &Entry) -> String {
        if self.is_deb822() { entry.stanza() + "\n" } else { entry.line() }
    }

    /// Puts what `edit` returns in the place of each entry.
    pub fn edit(&mut self, mut edit: impl FnMut(Entry) -> Option<Entry>) {
        let mut holds_more = false;
        let rewrite = |(text, old): (&str, Vec<Entry>)| {
            let new = Vec::from_iter(old.iter().cloned().filter_map(&mut edit));
            holds_more |= !new.is_empty() || old.is_empty() && !text.trim().is_empty();
            match () {
                () if new == old => text.to_owned(),
                () if self.is_deb822() => apt_stanza::edited(text, &old, &new),
                () => new.iter().map(Entry::line).collect(),
            }
        };
        self.text = self.blocks().map(rewrite).collect();
        self.holds_more = holds_more;
    }

    pub fn add(&mut self, entry: &Entry) {
        self.holds_more = true;
        let needs_gap = self.is_deb822() && !self.text.is_empty() && !self.text.ends_with("\n\n");
        let gap = if needs_gap { "\n" } else { "" };
        self.text = appended(&self.text, &format!("{gap}{}\n", self.write(entry).trim_end()));
    }

    pub fn finish(self) -> Result<Diff> {
        if self.text == self.document.text_or_nothing() {
            return Ok(Diff::default());
        }
        if !self.holds_more && self.path != Path::new(MAIN_LIST) {
            return Ok(self.document.remove());
        }
        self.document.rewrite(&self.text)
    }
}
