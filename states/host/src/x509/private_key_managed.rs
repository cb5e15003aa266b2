use std::path::PathBuf;

use saltmarsh_host_modules::files::{Access, Contents, FileAction, LastLink};
use saltmarsh_host_modules::keys::{KeyKind, PLANNED_KEY, PrivateKey};
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::arguments::{ArgumentError, Secret};
use saltmarsh_model::{Failure, Map, arguments};

use crate::arguments::{Mode, Ownership, Validation, choice, ensure};
use crate::editing::{Backup, CONTENTS, Keep, Showing, Steps, Update};
use crate::{Diff, Report, State};

choice!(Algorithm { Rsa = "rsa", Ec = "ec" });
choice!(Encoding { Pem = "pem" });

arguments! {
    /// Makes a private key on the host, which it never leaves.
    ///
    /// A key of another algorithm, or of another size than `keysize`, is replaced.
    ///
    /// ```yaml
    /// /etc/ssl/private/web.key:
    ///   x509.private_key_managed:
    ///     - algo: ec
    ///     - makedirs: true
    /// ```
    pub struct PrivateKeyManaged {
        /// The key file's absolute path.
        name: PathBuf,
        /// The kind of key.
        algo: Algorithm = Algorithm::Rsa,
        /// For rsa 2048 (the default), 3072 or 4096; for ec 256 (the default) or 384.
        keysize | bits: Option<usize>,
        /// The file's format.
        encoding: Encoding = Encoding::Pem,
        /// Makes a new key even if there is one.
        new: bool = false,
        /// Replaces a file that cannot be read as a key.
        overwrite: bool = false,
        /// `minion` keeps a key that is replaced in /var/lib/saltmarsh/file_backup on the host.
        backup: Keep = Keep(false),
        /// Must be empty: keys are not encrypted.
        passphrase: Secret<Option<String>>,
        /// Has no effect: there is no progress to show.
        verbose: bool = false,
        owner: Ownership,
        /// The permissions.
        mode: Mode = Mode(0o400),
        /// Creates the folders above the file.
        makedirs: bool = false,
        /// The mode of those folders.
        dir_mode: Mode = Mode(0o755),
    }
}

pub struct Observed {
    update: Update,
    folders: Access,
    old: Option<KeyKind>,
    backup: Option<Backup>,
}

impl PrivateKeyManaged {
    fn kind(&self) -> std::result::Result<KeyKind, ArgumentError> {
        match (self.algo, self.keysize) {
            (Algorithm::Rsa, None) => Ok(KeyKind::Rsa { bits: 2048 }),
            (Algorithm::Rsa, Some(bits @ (2048 | 3072 | 4096))) => Ok(KeyKind::Rsa { bits }),
            (Algorithm::Ec, None | Some(256)) => Ok(KeyKind::P256),
            (Algorithm::Ec, Some(384)) => Ok(KeyKind::P384),
            _ => Err(ArgumentError::new(
                "keysize",
                "`keysize` must be 2048, 3072 or 4096 for rsa, and 256 or 384 for ec",
            )),
        }
    }

    fn wanted(&self) -> Result<KeyKind> {
        self.kind().map_err(|error| Failure::new(error.message))
    }

    fn accepts(&self, found: KeyKind) -> Result<bool> {
        let same_algorithm = matches!(found, KeyKind::Rsa { .. }) == (self.algo == Algorithm::Rsa);
        Ok(!self.new && same_algorithm && (self.keysize.is_none() || found == self.wanted()?))
    }
}

impl State for PrivateKeyManaged {
    const NAME: &'static str = "x509.private_key_managed";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        let is_plain = self.passphrase.as_deref().is_none_or(str::is_empty);
        ensure(is_plain, "passphrase", "a key with a `passphrase` is not supported")?;
        self.kind().map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        let target = host.locate(&self.name, LastLink::Follow)?;
        let file = host.read_file(&self.name)?.unwrap_or_default();
        let old = PrivateKey::from_pem(&file).map(|key| key.kind());
        if old.is_none() && !file.is_empty() && !self.overwrite {
            return Err(Failure::new(format!(
                "{} is not a key that can be read; set `overwrite: true` to replace it",
                self.name.display()
            )));
        }
        let contents = match old {
            Some(kind) if self.accepts(kind)? => None,
            _ => Some(Contents::Bytes(PLANNED_KEY.to_vec())),
        };
        let access = self.owner.access(Some(self.mode.0), host)?;
        let folders = access.with_mode(Some(self.dir_mode.0));
        let backs_up = self.backup.0 && contents.is_some() && !file.is_empty();
        Ok(Observed {
            backup: backs_up.then(|| Backup::in_store(&target.path, host)).transpose()?,
            update: Update::observe(target, contents, access, Showing::Nothing, host)?,
            folders,
            old,
        })
    }

    fn diff(&self, Observed { update, folders, old, backup }: Observed) -> Result<Diff> {
        let mut steps = Steps::default();
        steps.make_parents(&update.target, self.makedirs.then_some(&folders))?;
        backup.map_or(Ok(()), |backup| backup.make(&mut steps))?;
        let (exists, is_new) = (update.target.entry.is_some(), update.changes_contents());
        steps.changes = update.make(&mut steps);
        if is_new {
            let (old, new) = (old.map(|kind| kind.to_string()), self.wanted()?.to_string());
            steps.changes.take("diff");
            steps.changes.take(CONTENTS);
            steps.changes.set("key", Map::new().with("old", old).with("new", new));
        }
        let diff = steps.finish(if exists { "update" } else { "create" }, &self.name);
        Ok(if exists && is_new { diff.destructive() } else { diff })
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        for action in &diff.actions {
            match action {
                Action::File(
                    write @ FileAction::Write { contents: Contents::Bytes(planned), .. },
                ) if planned == PLANNED_KEY => {
                    host.write_generated(write, PrivateKey::generate(self.wanted()?)?.to_pem()?)?;
                }
                _ => host.perform(action)?,
            }
        }
        Ok(diff.into())
    }
}
