use std::path::PathBuf;

use saltmarsh_host_modules::files::{Contents, Kind, LastLink, StagedCommand};
use saltmarsh_host_modules::process::{Command, shell_words};
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, Map, arguments};

use crate::arguments::{Validation, ensure};
use crate::changes::bounded;
use crate::sources::{Source, SourceHash, Sources, Templating};
use crate::{Controller, Diff, State};

/// The options that decide whether and where a patch is applied. The state does that itself.
const RESERVED: [&str; 8] = [
    "--reverse",
    "--forward",
    "--input",
    "--output",
    "--directory",
    "--reject-file",
    "--dry-run",
    "--merge",
];
const RESERVED_LETTERS: [&str; 6] = ["-R", "-N", "-i", "-o", "-d", "-r"];

arguments! {
    /// Applies a patch to a file or a folder with `patch`, unless it has been applied.
    ///
    /// If any hunk does not fit, nothing is changed.
    ///
    /// ```yaml
    /// /opt/app:
    ///   file.patch:
    ///     - source: /var/cache/app-fix.patch
    ///     - strip: 1
    /// ```
    pub struct Patch {
        /// The file, or the folder that the patch's paths start from.
        name: PathBuf,
        /// The patch. Of a list, the first that exists is used.
        source: Vec<Source>,
        hash: SourceHash,
        templating: Templating,
        /// How many leading parts of the patch's paths are left out.
        strip: Option<u32>,
        /// Further options of `patch`.
        options: String = String::new(),
        /// Has no effect: a patch that does not fit is not applied, and the failure names its hunks.
        reject_file: Option<PathBuf>,
    }
}

pub enum Observed {
    Applied,
    Due { command: Box<StagedCommand>, patch: String, is_certain: bool },
}

impl Patch {
    fn options(&self) -> std::result::Result<Vec<String>, ArgumentError> {
        let words = shell_words(&self.options)
            .ok_or_else(|| ArgumentError::new("options", "a quote in `options` is not closed"))?;
        for word in &words {
            let is_reserved =
                RESERVED.iter().chain(&RESERVED_LETTERS).any(|it| word.starts_with(it));
            ensure(!is_reserved, "options", &format!("`options` cannot hold `{word}`"))?;
        }
        Ok(self.strip.map(|count| format!("--strip={count}")).into_iter().chain(words).collect())
    }
}

impl State for Patch {
    const NAME: &'static str = "file.patch";
    type Supplied = Sources;
    type Observed = Observed;

    fn validate(&self) -> Validation {
        ensure(!self.source.is_empty(), "source", "argument `source` is required")?;
        self.options().map(drop)
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Sources> {
        let template = (&self.templating, &Map::new());
        let supplied = Sources::supply(&self.source, &self.hash, Some(template), controller)?;
        supplied.expect(None, controller);
        Ok(supplied)
    }

    fn observe(&self, sources: &Sources, host: &Observer<'_>) -> Result<Observed> {
        let target = host.locate(&self.name, LastLink::Follow)?;
        let patch = host.read(&sources.find(host)?.contents)?;
        let base = Command::system("patch").args([
            "--force",
            "--no-backup-if-mismatch",
            "--reject-file=-",
        ]);
        let (base, is_on_disk) = match target.kind() {
            None => {
                return Err(Failure::missing(format!("{} does not exist", self.name.display())));
            }
            Some(Kind::Folder) => (base.arg("--directory").arg(&target.path), target.path.exists()),
            Some(_) => {
                let is_on_disk =
                    std::fs::read(&target.path).ok() == host.read_file(&target.path)?;
                (base.arg(&target.path), is_on_disk)
            }
        };
        let base = base.args(self.options()?);
        let with = |options: &[&str]| StagedCommand {
            command: base.clone().args(options).arg("--input"),
            contents: Contents::Bytes(patch.clone()),
            suffix: ".patch".into(),
            folder: None,
        };
        let due = |is_certain| {
            let patch = bounded(String::from_utf8_lossy(&patch).into_owned());
            Ok(Observed::Due { command: with(&[]).into(), patch, is_certain })
        };
        // `patch` cannot see what a dry run has only planned.
        if !is_on_disk {
            return due(false);
        }
        let mut complaint = String::new();
        // Exact matches first: with fuzz, a patch may fit both ways.
        for fuzz in [&["--fuzz=0"][..], &[]] {
            if host.probe_script(&with(&[fuzz, &["--dry-run", "--reverse"]].concat()))?.success() {
                return Ok(Observed::Applied);
            }
            let forward = host.probe_script(&with(&[fuzz, &["--dry-run"]].concat()))?;
            if forward.success() {
                return due(true);
            }
            complaint = format!("{}\n{}", forward.stdout_text(), forward.stderr_text());
        }
        Err(Failure::missing(format!("the patch does not fit: {}", complaint.trim())))
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        let name = self.name.display();
        Ok(match observed {
            Observed::Applied => Diff::unchanged(format!("{name} is patched")),
            Observed::Due { command, patch, is_certain } => Diff {
                undecided: !is_certain,
                ..Diff::change(
                    format!("patch {name}"),
                    Map::new().with("diff", patch),
                    vec![Action::Script(*command)],
                )
            },
        })
    }
}
