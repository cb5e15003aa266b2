//! The hash that a source must have.

use saltmarsh_host_modules::Result;
use saltmarsh_host_modules::files::Checksum;
use saltmarsh_model::arguments::Url;
use saltmarsh_model::{Failure, arguments};

use super::Source;
use crate::Controller;

arguments! {
    pub struct SourceHash {
        /// The hash that the source must have, as `sha256=HEX` or bare digits; or a file of hashes.
        /// An http or https source needs it, or `skip_verify`.
        source_hash: Option<Url>,
        /// The name to look for in a file of hashes, if not the source's.
        source_hash_name: Option<String>,
        /// Does not check `source_hash`.
        skip_verify: bool = false,
        /// Lets a download do without `source_hash`. It is fetched in every run, and compared.
        use_etag: bool = false,
        /// Has no effect: no copy of a source is ever kept on the host.
        keep_source: bool = true,
    }
}

impl SourceHash {
    pub fn none() -> Self {
        Self {
            source_hash: None,
            source_hash_name: None,
            skip_verify: true,
            use_etag: false,
            keep_source: false,
        }
    }

    /// `None` if `source` is not to be checked.
    pub(super) fn checksum(
        &self,
        source: &Source,
        controller: &dyn Controller,
    ) -> Result<Option<Checksum>> {
        let given =
            source.hash.as_ref().or(self.source_hash.as_deref().filter(|_| !self.skip_verify));
        let Some(given) = given.map(|hash| hash.trim()).filter(|hash| !hash.is_empty()) else {
            if source.is_web() && !self.skip_verify && !self.use_etag {
                let url = &source.url;
                return Err(Failure::new(format!(
                    "{url} needs `source_hash`, or `skip_verify: true`"
                )));
            }
            return Ok(None);
        };
        controller.will_verify(&source.address);
        if !given.contains('/') {
            let malformed = || Failure::new(format!("`source_hash` is not a hash: {given}"));
            return Checksum::parse(given).map(Some).ok_or_else(malformed);
        }
        let sums = Source::new(given);
        let (list, given) = (sums.read(controller)?, &sums.url);
        let list = list.ok_or_else(|| Failure::missing(format!("{given} does not exist")))?;
        let name = self.source_hash_name.as_deref().unwrap_or(source.file_name());
        let unlisted = || Failure::new(format!("{given} has no hash for {name}"));
        find_checksum(&String::from_utf8_lossy(&list), name).map(Some).ok_or_else(unlisted)
    }

    /// Checks `source` on the controller. One that does not exist passes.
    pub fn verify(&self, source: &Source, controller: &dyn Controller) -> Result<()> {
        let Some(checksum) = self.checksum(source, controller)? else { return Ok(()) };
        let blob = match source.host_path()? {
            Some(path) => controller.read_host_file(path)?.map(|bytes| controller.store(bytes)),
            None => controller.file(&source.address)?,
        };
        let Some(blob) = blob else { return Ok(()) };
        checksum.compare(&source.url, &controller.hash(blob, checksum.algorithm)?)
    }
}

/// Reads the output of `sha256sum` and its kin, in GNU or BSD form, or a lone hash.
fn find_checksum(list: &str, name: &str) -> Option<Checksum> {
    let words = |line| str::split(line, [' ', '\t', '(', ')', '*']);
    let names_it = |word: &str| word == name || word.rsplit('/').next() == Some(name);
    let line = list.lines().find(|line| words(line).any(names_it));
    line.map_or_else(|| Checksum::parse(list), |line| words(line).find_map(Checksum::parse))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_hash_by_name_and_never_takes_another_files() {
        let (a, b) = ("a".repeat(64), "B".repeat(32));
        let list = format!("{a} *dist/app.tar\nMD5 (lib.tar) = {b}\n");
        assert_eq!(find_checksum(&list, "app.tar").unwrap().hex, a);
        assert_eq!(find_checksum(&list, "lib.tar").unwrap().hex, b.to_lowercase());
        assert_eq!(find_checksum(&list, "other.tar"), None);
        assert_eq!(find_checksum(&format!("{a}\n"), "other.tar").unwrap().hex, a);
    }
}
