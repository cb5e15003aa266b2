//! File roots: the folders, and shipped files, that `salt://` paths are looked up in.

mod listing;
pub mod path;
mod source;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use saltmarsh_model::shortage::Shortage;
use saltmarsh_model::{Diagnostic, Location, lossless, wildcard};

pub use listing::Entry;
pub use source::Source;

use crate::{limits, lock, text};

pub type Shipped = &'static [(&'static str, &'static [u8])];

/// Stands for the folder in the locations of shipped files.
const SHIPPED_FOLDER: &str = "<shipped>";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceFile {
    Disk(PathBuf),
    Shipped(&'static [u8]),
}

impl SourceFile {
    /// Refuses what is too large to be a template.
    pub(crate) fn read(&self, shown: &str) -> Result<Vec<u8>, Diagnostic> {
        let path = match self {
            Self::Shipped(bytes) => return Ok(bytes.to_vec()),
            Self::Disk(path) => path,
        };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| cannot_read(Path::new(shown), &error))?;
        if bytes.len() > limits::FILE_BYTES {
            let limit = limits::mebibytes(limits::FILE_BYTES);
            let message = format!("this file is larger than the limit of {limit} for rendering");
            return Err(Diagnostic::error(message).at(Location::new(shown, 0, 0)));
        }
        Ok(bytes)
    }
}

struct Folder {
    given: PathBuf,
    resolved: PathBuf,
}

type Cache<T> = Mutex<HashMap<String, Result<Option<T>, Diagnostic>>>;

/// Answers are kept, so every host sees the same tree and each file is read once.
pub struct Roots {
    folders: Vec<Folder>,
    shipped: Shipped,
    found: Cache<(Arc<str>, SourceFile)>,
    sources: Cache<Arc<Source>>,
    everything: OnceLock<Vec<Entry>>,
    sls_names: OnceLock<Vec<String>>,
    shortage: OnceLock<Diagnostic>,
}

impl Roots {
    pub fn new(folders: &[PathBuf], shipped: Shipped) -> Result<Self, Diagnostic> {
        let open = |given: &PathBuf| {
            let resolved =
                given.read_dir().and_then(|_| given.canonicalize()).map_err(|error| {
                    Diagnostic::error(format!(
                        "cannot use `{}` as a root: {error}",
                        given.display()
                    ))
                })?;
            Ok(Folder { given: given.clone(), resolved })
        };
        Ok(Self {
            folders: folders.iter().map(open).collect::<Result<_, Diagnostic>>()?,
            shipped,
            found: Cache::default(),
            sources: Cache::default(),
            everything: OnceLock::new(),
            sls_names: OnceLock::new(),
            shortage: OnceLock::new(),
        })
    }

    /// The first root's file at `path`, and the name to show for it.
    pub fn find(&self, path: &str) -> Result<Option<(Arc<str>, SourceFile)>, Diagnostic> {
        cached(&self.found, path, || {
            let path = path::normalize(path)?;
            for folder in &self.folders {
                let shown = folder.given.join(lossless::text_to_path(&path));
                if let Some(file) = self.resolve(&shown)?.filter(|file| file.is_file()) {
                    return Ok(Some((shown.to_string_lossy().into(), SourceFile::Disk(file))));
                }
            }
            let shipped = self.shipped.iter().find(|(name, _)| *name == path);
            Ok(shipped.map(|(name, bytes)| {
                (format!("{SHIPPED_FOLDER}/{name}").into(), SourceFile::Shipped(bytes))
            }))
        })
    }

    /// The file at an absolute path of this machine, if that lies in a root.
    pub fn find_absolute(&self, path: &str) -> Option<SourceFile> {
        let path = Some(Path::new(path)).filter(|path| path.is_absolute())?;
        self.resolve(path).ok()?.filter(|file| file.is_file()).map(SourceFile::Disk)
    }

    /// Follows symbolic links, as long as they end within a root.
    fn resolve(&self, path: &Path) -> Result<Option<PathBuf>, Diagnostic> {
        let resolved = match path.canonicalize() {
            Ok(resolved) => resolved,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(cannot_read(path, &error)),
        };
        if self.folders.iter().any(|folder| resolved.starts_with(&folder.resolved)) {
            return Ok(Some(resolved));
        }
        let message = format!("`{}` leads outside the file roots by a link", path.display());
        Err(Diagnostic::error(message).help("add the folder that it leads to as another root"))
    }

    pub fn source(&self, path: &str) -> Result<Option<Arc<Source>>, Diagnostic> {
        cached(&self.sources, path, || {
            let Some((shown, file)) = self.find(path)? else { return Ok(None) };
            let bytes = file.read(&shown)?;
            let text = text::decode(&bytes, &shown)?;
            let mut source = Source::new(shown, path::normalize(path)?, &text);
            source.has_bom = bytes.starts_with("\u{feff}".as_bytes());
            Ok(Some(Arc::new(source)))
        })
    }

    /// As `source`, for a file that may never be needed. A fault may pass, so it is not kept.
    pub fn guess(&self, path: &str) -> Option<Arc<Source>> {
        self.source(path).unwrap_or_else(|_| {
            lock(&self.sources).remove(path);
            lock(&self.found).remove(path);
            None
        })
    }

    /// `a.b` is `a/b.sls`, or else `a/b/init.sls`.
    pub fn sls(&self, name: &str) -> Result<Option<Arc<Source>>, Diagnostic> {
        let stem = name.replace('.', "/");
        let stem = stem.trim_matches('/');
        match self.source(&format!("{stem}.sls"))? {
            None if !stem.is_empty() => self.source(&format!("{stem}/init.sls")),
            found => Ok(found),
        }
    }

    /// The SLS names that a glob matches; otherwise just `pattern`.
    pub fn expand(&self, pattern: &str) -> Vec<String> {
        let known = if wildcard::is_pattern(pattern) { self.sls_names() } else { &[] };
        let names: Vec<_> =
            known.iter().filter(|name| wildcard::matches(pattern, name)).cloned().collect();
        if names.is_empty() { vec![pattern.to_owned()] } else { names }
    }

    pub fn missing_sls(&self, name: &str) -> Diagnostic {
        let stem = name.replace('.', "/");
        let folders = self.folders.iter().map(|folder| folder.given.display().to_string());
        let folders = folders.collect::<Vec<_>>().join(", ");
        let place = if folders.is_empty() { "any root" } else { &folders };
        let error = Diagnostic::error(format!("there is no SLS named `{name}`"))
            .note(format!("neither {stem}.sls nor {stem}/init.sls is in {place}"));
        match name.strip_suffix(".sls") {
            Some(bare) => error.help(format!("leave out the extension: `{bare}`")),
            None => error.suggest(name, self.sls_names().iter().map(String::as_str)),
        }
    }

    /// For an error that is passed over, as that of one unreadable folder is. A shortage of
    /// descriptors hides files that are readable, so it is kept for [`Self::check_complete`].
    pub fn pass_over(&self, fault: Diagnostic) {
        if Shortage::in_text(&fault.message).is_some() {
            let _ = self.shortage.set(fault);
        }
    }

    /// Fails if any answer so far may have lacked files that are there.
    pub fn check_complete(&self) -> Result<(), Diagnostic> {
        self.shortage.get().cloned().map_or(Ok(()), Err)
    }

    pub fn files_used(&self) -> Vec<Arc<str>> {
        let found = crate::lock(&self.found);
        let found = found.values().filter_map(|found| found.as_ref().ok()?.as_ref());
        found
            .filter(|(_, file)| matches!(file, SourceFile::Disk(_)))
            .map(|(shown, _)| shown.clone())
            .collect()
    }

    /// The text of the file that locations call `shown`.
    pub fn text_of(&self, shown: &str) -> Option<Arc<str>> {
        let folders = self.folders.iter().map(|folder| folder.given.as_path());
        folders.chain([Path::new(SHIPPED_FOLDER)]).find_map(|folder| {
            let path = Path::new(shown).strip_prefix(folder).ok()?.to_str()?;
            let source = self.source(path).ok()??;
            (*source.file == *shown).then(|| source.text.clone())
        })
    }
}

fn cached<T: Clone>(
    cache: &Cache<T>,
    key: &str,
    load: impl FnOnce() -> Result<Option<T>, Diagnostic>,
) -> Result<Option<T>, Diagnostic> {
    let mut cache = lock(cache);
    match cache.get(key) {
        Some(known) => known.clone(),
        None => cache.entry(key.to_owned()).or_insert(load()).clone(),
    }
}

fn cannot_read(path: &Path, error: &io::Error) -> Diagnostic {
    let fault = Diagnostic::error(format!("cannot read `{}`: {error}", path.display()));
    Shortage::explain_fault(fault)
}
