//! The kernel's packet filter as a guarded run found it.
//!
//! Rules are mostly loaded by a plain command, which the history cannot take back.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use crate::process::Command;
use crate::{Action, Attempt, Host, Result};

const TIMEOUT: Duration = Duration::from_secs(60);
const FOLDERS: [&str; 5] = ["/usr/sbin", "/sbin", "/usr/local/sbin", "/usr/bin", "/bin"];
const NFT: &str = "nft";
/// nft cannot write every rule that iptables made, so iptables has the last word.
const TOOLS: [&str; 5] = [NFT, "iptables", "ip6tables", "iptables-legacy", "ip6tables-legacy"];

/// The text of each table, by the line that opens it.
type Tables = BTreeMap<String, String>;

/// For each tool that has been found: what it listed, unless it could not.
#[derive(Default)]
pub struct Firewall(BTreeMap<&'static str, Option<Tables>>);

impl Firewall {
    /// Call it before each change, as the run may have installed a tool meanwhile.
    pub fn keep(&mut self) {
        for tool in TOOLS {
            if !self.0.contains_key(tool) && is_installed(tool) {
                self.0.insert(tool, list(tool).ok());
            }
        }
    }

    /// Touches only the tables that differ. Returns what it could not put back.
    pub fn restore(&self) -> Vec<String> {
        let mut left = Vec::new();
        for tool in TOOLS.into_iter().filter(|tool| is_installed(tool)) {
            let Some(Some(old)) = self.0.get(tool) else { continue };
            let Ok(now) = list(tool) else {
                left.push(format!("the rules of {tool} cannot be listed"));
                continue;
            };
            let added = now.keys().filter(|table| !old.contains_key(*table));
            for table in old.keys().chain(added).filter(|it| old.get(*it) != now.get(*it)) {
                if load(tool, table, old.get(table), now.get(table)).is_err() {
                    left.push(format!("{tool} did not take back the rules of `{table}`"));
                }
            }
        }
        left
    }
}

fn is_installed(tool: &str) -> bool {
    FOLDERS.iter().any(|folder| Path::new(folder).join(tool).exists())
}

fn list(tool: &str) -> Result<Tables> {
    let command = match tool {
        NFT => Command::system(NFT).args(["--stateless", "list", "ruleset"]),
        _ => Command::system(&format!("{tool}-save")),
    };
    let (host, attempt) = (Host::default(), Attempt::unsupervised(TIMEOUT));
    Ok(tables(&host.observer(&attempt).probe(&command)?.checked(&command)?.stdout_text()))
}

/// Without comments and counters, which differ from one listing to the next.
fn tables(listing: &str) -> Tables {
    let (mut tables, mut name) = (Tables::new(), "");
    for mut line in listing.lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with("table ") || line.starts_with('*') {
            name = line.split(" {").next().unwrap_or(line);
        } else if line.starts_with(':') {
            line = line.split(" [").next().unwrap_or(line);
        }
        tables.entry(name.into()).or_default().extend([line, "\n"]);
    }
    tables
}

/// Each table is replaced in one transaction.
fn load(tool: &str, table: &str, old: Option<&String>, now: Option<&String>) -> Result<()> {
    let command = if tool == NFT {
        let old = old.map_or("", String::as_str);
        Command::system(NFT).args(["-f", "-"]).stdin(format!("add {table}\ndelete {table}\n{old}"))
    } else {
        let text = old.cloned().unwrap_or_else(|| emptied(table, now.map_or("", String::as_str)));
        Command::system(&format!("{tool}-restore")).stdin(text)
    };
    Host::default().actor(&Attempt::unsupervised(TIMEOUT)).perform(&Action::Run(command))
}

/// iptables cannot remove a table, so one that is new is left to accept everything.
fn emptied(table: &str, now: &str) -> String {
    let chains = now.lines().filter_map(|line| line.strip_prefix(':')?.split_once(' '));
    let built_in = chains.filter(|(_, policy)| *policy != "-");
    let opened = String::from_iter(built_in.flat_map(|(chain, _)| [":", chain, " ACCEPT\n"]));
    format!("{table}\n{opened}COMMIT\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traffic_is_no_difference_and_a_new_table_is_opened() {
        let saved = |n| format!("# at {n}\n*filter\n:INPUT DROP [{n}:9]\n:own - [0:0]\nCOMMIT\n");
        let listed = tables(&saved(1));
        assert_eq!(listed, tables(&saved(2)));
        assert_eq!(emptied("*filter", &listed["*filter"]), "*filter\n:INPUT ACCEPT\nCOMMIT\n");
    }
}
