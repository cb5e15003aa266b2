//! Regular expressions for templates and targets, each compiled once for the whole fleet.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use saltmarsh_model::pattern::{self, Flags};

use crate::{limits, lock};

const CACHED: usize = 512;

#[derive(Clone, Debug)]
pub struct Pattern(Arc<pattern::Pattern>);

impl Pattern {
    /// `flags` holds letters as in `(?im)`.
    pub fn new(pattern: &str, flags: &str) -> Result<Self, String> {
        // Every host renders the same filters, and compiling costs far more than matching.
        static CACHE: LazyLock<Mutex<HashMap<String, Pattern>>> = LazyLock::new(Mutex::default);
        let written =
            if flags.is_empty() { pattern.to_owned() } else { format!("(?{flags}){pattern}") };
        if let Some(known) = lock(&CACHE).get(&written) {
            return Ok(known.clone());
        }
        let compiled =
            pattern::Pattern::with_limit(&written, Flags::NONE, limits::REGEX_BACKTRACKS);
        let compiled = Self(Arc::new(compiled.map_err(|failure| failure.message)?));
        let mut cache = lock(&CACHE);
        if cache.len() >= CACHED {
            cache.clear();
        }
        cache.insert(written, compiled.clone());
        Ok(compiled)
    }

    /// Python's `re.match`.
    pub fn matches_start(&self, text: &str) -> Result<bool, String> {
        Ok(self
            .0
            .find(text)
            .map_err(|failure| failure.message)?
            .is_some_and(|found| found.start == 0))
    }

    /// The whole of the first match, then its groups.
    pub fn search<'t>(&self, text: &'t str) -> Result<Vec<Option<&'t str>>, String> {
        self.0.search(text).map_err(|failure| failure.message)
    }

    /// Python's `re.sub`.
    pub fn replace(&self, text: &str, replacement: &str) -> Result<String, String> {
        self.0
            .replace(text, replacement, 0)
            .map(|(replaced, _)| replaced)
            .map_err(|failure| failure.message)
    }
}
