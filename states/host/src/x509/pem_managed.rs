use std::path::PathBuf;

use saltmarsh_host_modules::files::{Contents, LastLink};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::Secret;
use saltmarsh_model::{Failure, arguments};

use crate::arguments::{Mode, Validation};
use crate::editing::{Backup, Showing, Update, WholeFile};
use crate::{Diff, State};

const DASHES: &str = "-----";
const LINE_LENGTH: usize = 64;

arguments! {
    /// Writes certificates or keys in PEM, with their line breaks put right.
    ///
    /// ```yaml
    /// /etc/pki/ca.crt:
    ///   x509.pem_managed:
    ///     - text: -----BEGIN CERTIFICATE-----MIIB-----END CERTIFICATE-----
    /// ```
    pub struct PemManaged {
        /// The file's absolute path.
        name: PathBuf,
        /// One or more PEM blocks.
        text: Secret,
        /// The permissions.
        mode: Option<Mode>,
        file: WholeFile,
    }
}

/// `None` unless `text` holds whole blocks, and at least one.
fn tidied(text: &str) -> Option<String> {
    let text = text.replace("\\n", "\n");
    let mut parts = text.split(DASHES).skip(1);
    let mut tidy = String::new();
    while let Some(begin) = parts.next() {
        let (label, body) = (begin.strip_prefix("BEGIN ")?, parts.next()?);
        parts.next()?.strip_prefix("END ").filter(|end| *end == label)?;
        parts.next()?;
        tidy += &format!("{DASHES}BEGIN {label}{DASHES}\n");
        if body.contains(':') {
            // The headers of an encrypted key need their own line breaks.
            tidy += &format!("{}\n", body.trim());
        } else {
            let digits = Vec::from_iter(body.chars().filter(|it| !it.is_whitespace()));
            tidy.extend(digits.chunks(LINE_LENGTH).flat_map(|line| line.iter().chain(&['\n'])));
        }
        tidy += &format!("{DASHES}END {label}{DASHES}\n");
    }
    Some(tidy).filter(|it| !it.is_empty())
}

impl State for PemManaged {
    const NAME: &'static str = "x509.pem_managed";
    type Supplied = ();
    type Observed = Option<(Update, Option<Backup>)>;

    fn validate(&self) -> Validation {
        self.file.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let pem = tidied(&self.text).ok_or_else(|| Failure::new("`text` is not in PEM"))?;
        let mut file = self.file.clone();
        file.show_changes.0 &= !pem.contains("PRIVATE KEY");
        let target = host.locate(&self.name, LastLink::Follow)?;
        file.observe(target, Showing::All, host, || {
            Ok((Some(Contents::Bytes(pem.into())), Mode::bits(self.mode)))
        })
    }

    fn diff(&self, observed: Self::Observed) -> Result<Diff> {
        self.file.diff(&self.name, observed)
    }
}
