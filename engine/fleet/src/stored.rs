//! What plans and run records have in common.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use saltmarsh_model::Map;
use serde::{Deserialize, Serialize};

/// Who asked for what, and from where.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub id: String,
    /// RFC 3339.
    pub time: String,
    /// As `user@machine`.
    pub who: String,
    pub folder: PathBuf,
    /// The git commit of the states, if they are in a repository.
    pub commit: Option<String>,
    /// That repository had changes that were not committed.
    pub dirty: bool,
    /// `highstate`, or the SLS.
    pub states: Vec<String>,
    /// As saltmarsh.yaml would give them.
    pub settings: Map,
}

/// The first fields of every stored file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Heading {
    format: String,
    version: u32,
}

impl Heading {
    pub fn new(format: &str, version: u32) -> Self {
        Self { format: format.into(), version }
    }

    /// The reason completes "this file ...".
    pub fn check(text: &[u8], format: &str, version: u32) -> Result<(), String> {
        match serde_json::from_slice::<Self>(text) {
            Err(error) if error.is_eof() => Err("is damaged: it is cut short".into()),
            Err(error) if error.is_syntax() && text.starts_with(b"{") => {
                Err(format!("is damaged: {error}"))
            }
            Ok(found) if found.format == format && found.version == version => Ok(()),
            Ok(found) if found.format == format => Err(format!(
                "has format version {}, and this saltmarsh reads version {version}; it needs a newer saltmarsh",
                found.version
            )),
            _ => Err(format!("is not a {format}")),
        }
    }
}

pub(crate) fn make_private_folder(folder: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// `bytes` random bytes, at most 32, in hexadecimal.
pub fn random_hex(bytes: usize) -> Result<String, String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| format!("there is no randomness: {error}"))?;
    Ok(random.iter().take(bytes).map(|byte| format!("{byte:02x}")).collect())
}
