//! The whole files that a supplied state would write, for the controller to show.

use std::path::PathBuf;

use saltmarsh_host_modules::Result;
use saltmarsh_model::arguments::Arguments;
use saltmarsh_model::{Blob, Map};

use super::managed::Managed;
use super::recurse::Recurse;
use super::serialize::Serialize;
use crate::State;
use crate::function::garbled;

/// One file, and where its contents are. With neither place, only the host can tell.
#[derive(Debug)]
#[non_exhaustive]
pub struct WrittenFile {
    pub path: PathBuf,
    /// Files of the host. The first that exists comes before `held`.
    pub on_host: Vec<PathBuf>,
    /// What the controller holds.
    pub held: Option<Blob>,
}

impl WrittenFile {
    /// The state functions that write whole files.
    pub const FUNCTIONS: [&str; 3] = [Managed::NAME, Serialize::NAME, Recurse::NAME];

    /// `supplied` is what the controller made of `arguments`.
    pub fn of(function: &str, arguments: &Map, supplied: &[u8]) -> Result<Vec<Self>> {
        let read: fn(&Map, &[u8]) -> Result<Vec<Self>> = match function {
            Managed::NAME => |given, it| Ok(Managed::parse(given)?.written(decode(it)?)),
            Serialize::NAME => |given, it| Ok(Serialize::parse(given)?.written(decode(it)?)),
            Recurse::NAME => |given, it| Ok(Recurse::parse(given)?.written(decode(it)?)),
            _ => return Ok(Vec::new()),
        };
        crate::slots::unpack(arguments, supplied, read)
    }
}

fn decode<T: serde::de::DeserializeOwned>(supplied: &[u8]) -> Result<T> {
    postcard::from_bytes(supplied).map_err(garbled)
}
