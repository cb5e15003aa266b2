//! What `mine.send` has left on this host.

use std::path::PathBuf;

use saltmarsh_model::{Digest, Value};

use super::declare::{Named, functions};
use crate::{Observer, Result};

functions! {
    /// The record that `mine.send` has stored under a name, as JSON, or none. Not in Salt.
    "mine.sent": sent(&["name"]), ReadsHost(|_| Value::Null);
}

impl Observer<'_> {
    /// Where the value that was sent to the mine as `name` is kept.
    pub fn mine_file(&self, name: &str) -> Result<PathBuf> {
        Ok(self.state_folder()?.join("mine").join(format!("{}.json", Digest::of(name))))
    }
}

fn sent(Named { name }: Named, host: &Observer<'_>) -> Result<Option<String>> {
    let record = host.read_file(&host.mine_file(&name)?)?;
    Ok(record.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}
