//! `host.*`

pub mod absent;
pub mod only;
pub mod present;

use std::net::IpAddr;
use std::path::Path;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::Value;
use saltmarsh_model::arguments::{FromArgument, expected};

use crate::editing::{BackupSuffix, Document};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(IpAddr);

impl FromArgument for Address {
    fn kind() -> String {
        "IP address".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        value.to_string().parse().map(Self).map_err(|_| expected("an IP address", value))
    }
}

/// A line of /etc/hosts.
#[derive(Clone, PartialEq)]
struct Entry {
    address: Address,
    names: Vec<String>,
    comment: String,
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let (data, comment) = line.split_once('#').unwrap_or((line, ""));
        let mut words = data.split_whitespace();
        let address = Address(words.next()?.parse().ok()?);
        Some(Self {
            address,
            names: words.map(Into::into).collect(),
            comment: comment.trim().into(),
        })
    }

    /// Nothing, once it has no names.
    fn write(&self) -> String {
        let Self { address: Address(address), names, comment } = self;
        match (names.join(" "), comment.as_str()) {
            (names, _) if names.is_empty() => names,
            (names, "") => format!("{address}\t\t{names}\n"),
            (names, _) => format!("{address}\t\t{names}\t\t# {comment}\n"),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    fn forget(&mut self, name: &str) {
        self.names.retain(|own| !own.eq_ignore_ascii_case(name));
    }
}

fn hosts_file(host: &Observer<'_>) -> Result<Document> {
    Document::observe(Path::new("/etc/hosts"), &BackupSuffix::NONE, host)
}

/// Lines that `edit` leaves as they are keep their spacing.
fn edited(text: &str, mut edit: impl FnMut(&mut Entry)) -> String {
    let rewrite = |line: &str| {
        let Some(old) = Entry::parse(line) else { return line.to_owned() };
        let mut new = old.clone();
        edit(&mut new);
        if new == old { line.to_owned() } else { new.write() }
    };
    text.split_inclusive('\n').map(rewrite).collect()
}
