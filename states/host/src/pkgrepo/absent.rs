use std::path::PathBuf;

use saltmarsh_host_modules::files::FileAction;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::{Files, Repository};
use crate::arguments::Validation;
use crate::changes::shown;
use crate::{Diff, State};

arguments! {
    /// Removes a package repository, and a file that then holds nothing else.
    ///
    /// It takes the arguments of `pkgrepo.managed`, so that Jinja can choose between the two.
    /// With `keyid`, a file in /etc/apt/trusted.gpg.d that holds only that key goes too.
    ///
    /// ```yaml
    /// deb https://apt.example.org oldstable main:
    ///   pkgrepo.absent
    /// ```
    pub struct Absent {
        repository: Repository,
    }
}

impl State for Absent {
    const NAME: &'static str = "pkgrepo.absent";
    type Supplied = ();
    /// With the files of its keys.
    type Observed = (Files, Vec<PathBuf>);

    fn validate(&self) -> Validation {
        self.repository.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        host.attempt.note_absence();
        Ok((self.repository.observe(host)?, self.repository.keys.trusted_files(host)?))
    }

    fn diff(&self, (files, keys): Self::Observed) -> Result<Diff> {
        let mut diff = Diff::unchanged("the repository is absent").and(match files {
            Files::Apt(files) => files.remove()?,
            Files::Dnf(files) => files.remove(&self.repository)?,
        });
        // Another repository may be signed with the same key, so it goes only with this one.
        for path in if diff.is_empty() { Vec::new() } else { keys } {
            let (comment, changes) =
                (format!("remove {}", shown(&path)), Map::new().with(shown(&path), "removed"));
            diff =
                diff.and(Diff::change(comment, changes, vec![FileAction::Remove { path }.into()]));
        }
        Ok(self.repository.refreshing(diff))
    }
}
