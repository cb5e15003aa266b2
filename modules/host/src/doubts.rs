//! What a dry run cannot be sure of: the things that an earlier command or uncertain state names.
//!
//! No plan can see what a command does. But one that names a path is likely to change it, so a
//! later state that looks there gets a caveat.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::cache::lock;
use crate::files::LastLink;
use crate::process::Command;
use crate::{Host, Observer};

/// By convention no package has files here.
const UNPACKAGED: [&str; 8] =
    ["/home", "/media", "/mnt", "/root", "/run", "/srv", "/tmp", "/usr/local"];

/// Each thing with the ID of the latest state that may change it.
#[derive(Default)]
pub(crate) struct Doubts {
    paths: Mutex<BTreeMap<PathBuf, String>>,
    words: Mutex<HashMap<String, String>>,
}

impl Host {
    /// Notes that the state `by` may change the paths, services, packages and accounts that `text`
    /// names. Relative paths count only with a `folder` to start from.
    pub fn doubt(&self, text: &str, folder: Option<&Path>, by: &str) {
        let is_separator = |c: char| c.is_whitespace() || "\"'`;&|()<>=,".contains(c);
        let quoted = shlex::split(text).unwrap_or_default();
        let words = text.split(is_separator).chain(quoted.iter().map(String::as_str)).chain([text]);
        for word in words.filter(|word| !word.is_empty() && !word.starts_with('-')) {
            lock(&self.doubts.words).insert(unit_stem(word).to_owned(), by.to_owned());
            let path = Path::new(fixed_part(word));
            match folder {
                _ if path.is_absolute() => self.doubt_path(path, by),
                Some(folder) if !word.starts_with(['$', '{']) => {
                    self.doubt_path(&folder.join(path), by);
                }
                _ => {}
            }
        }
    }

    /// The state that may change the service, package or account called `name`.
    pub fn doubt_about(&self, name: &str) -> Option<String> {
        lock(&self.doubts.words).get(unit_stem(name)).cloned()
    }

    /// The planned installation that may put a file at `path`.
    pub fn package_that_may_bring(&self, path: &Path) -> Option<String> {
        self.packages.last_installer().filter(|_| is_for_packages(path))
    }

    pub(crate) fn doubt_command(&self, command: &Command, by: &str) {
        let own_home = std::env::var_os("HOME").map(PathBuf::from);
        let home = command.env.iter().rfind(|(name, _)| name == "HOME");
        let home = home.map(|(_, home)| home.into()).or(own_home);
        let folder = command.cwd.as_deref();
        // A command that was given a folder to run in is likely to work on it.
        if let Some(folder) = folder.filter(|folder| Some(*folder) != home.as_deref()) {
            self.doubt_path(folder, by);
        }
        for argument in &command.arguments {
            let text = argument.to_string_lossy();
            let home = home.as_ref().map(|home| format!("{}/", home.display()));
            let text = home.map_or(text.to_string(), |home| {
                text.replace("~/", &home).replace("$HOME/", &home)
            });
            self.doubt(&text, folder, by);
        }
    }

    /// Notes that the state `by` may change `path`, or anything below it.
    pub fn doubt_path(&self, path: &Path, by: &str) {
        let ends = [LastLink::Keep, LastLink::Follow].map(|last| self.files.resolve(path, last));
        for path in ends.into_iter().flatten().filter(|path| path.parent().is_some()) {
            lock(&self.doubts.paths).insert(path, by.to_owned());
        }
    }
}

impl Observer<'_> {
    /// For a state that removes whatever else is in `folder`, which a package may yet fill.
    pub fn note_cleaning(&self, folder: &Path) {
        self.attempt.note_doubt(self.host.package_that_may_bring(folder));
    }

    /// Notes it if an earlier state may change the resolved `path`.
    pub(crate) fn heed_doubts(&self, path: &Path) {
        let paths = lock(&self.host.doubts.paths);
        self.attempt.note_doubt(path.ancestors().find_map(|above| paths.get(above)).cloned());
    }

    /// The same for anything below `folder`.
    pub(crate) fn heed_doubts_below(&self, folder: &Path) {
        let paths = lock(&self.host.doubts.paths);
        let next = paths.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded)).next();
        let below = next.filter(|(path, _)| path.starts_with(folder));
        self.attempt.note_doubt(below.map(|(_, by)| by.clone()));
    }
}

/// Whether packages may have files at `path`.
pub fn is_for_packages(path: &Path) -> bool {
    UNPACKAGED.iter().all(|folder| !path.starts_with(folder))
}

fn unit_stem(name: &str) -> &str {
    name.strip_suffix(".service").unwrap_or(name)
}

/// The folder before the first wildcard or variable, or all of a word that has none.
fn fixed_part(word: &str) -> &str {
    match word.split_once(['*', '?', '[', '{', '$']) {
        Some((start, _)) => start.rsplit_once('/').map_or("", |(folder, _)| folder),
        None => word,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::Attempt;

    #[test]
    fn a_command_casts_doubt_on_what_it_names() {
        let table = [
            ("mv /no/old /no/data", "/no/data/db", true),
            ("mv /no/old /no/data", "/no/database", false),
            ("echo x>/no/log;true", "/no/log", true),
            ("dd of=/no/image", "/no/image", true),
            ("rm '/no/two words'", "/no/two words", true),
            ("rm /no/conf.d/*.conf", "/no/conf.d/a.conf", true),
            ("rm /no/conf.d/*.conf", "/no/other", false),
            ("rm ~/notes", "/no/home/notes", true),
            ("rm notes", "/no/home/notes", true),
            ("df / $DISK", "/no/home/notes", false),
        ];
        for (line, path, is_doubted) in table {
            let (host, attempt) = (Host::default(), Attempt::unsupervised(Duration::from_secs(60)));
            let command = Command::shell("sh", line).env("HOME", "/no/home");
            host.doubt_command(&Command { cwd: Some("/no/home".into()), ..command }, "earlier");
            host.observer(&attempt).locate(path.as_ref(), LastLink::Keep).unwrap();
            assert_eq!(attempt.doubt().is_some(), is_doubted, "{line}: {path}");
        }
    }
}
