//! `alias.*`: mail aliases.

use std::path::Path;

use saltmarsh_host_modules::history::Changed;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments;

use crate::arguments::{Line, Validation, Word, ensure, joined};
use crate::editing::{BackupSuffix, Document, appended};
use crate::{Diff, State};

const FILE: &str = "/etc/aliases";
const COMPILERS: [&str; 2] = ["/usr/bin/newaliases", "/usr/sbin/newaliases"];

pub struct Aliases {
    file: Document,
    /// The program that makes the mail server's database from the file.
    compiler: Option<&'static str>,
}

impl Aliases {
    fn observe(host: &Observer<'_>) -> Result<Self> {
        let mut compiler = None;
        for path in COMPILERS {
            compiler = compiler.or(host.exists(Path::new(path))?.then_some(path));
        }
        Ok(Self { file: Document::observe(Path::new(FILE), &BackupSuffix::NONE, host)?, compiler })
    }

    /// Without a `target`, the alias goes. Comments among its lines stay.
    fn set(self, name: &str, target: Option<&str>) -> Result<Diff> {
        let lines = Vec::from_iter(self.file.text_or_nothing().split_inclusive('\n'));
        let (mut own, mut is_inside) = (Vec::new(), false);
        for (place, line) in lines.iter().enumerate() {
            if line.trim().is_empty() || line.trim_start().starts_with('#') {
                continue;
            }
            if !line.starts_with([' ', '\t']) {
                is_inside =
                    line.split_once(':').is_some_and(|it| it.0.trim().eq_ignore_ascii_case(name));
            }
            own.extend(is_inside.then_some(place));
        }
        let written: String = own.iter().map(|&place| lines[place]).collect();
        let targets = |text: &str| Vec::from_iter(text.split(',').map(|it| it.trim().to_owned()));
        if written.split_once(':').map(|it| targets(it.1)) == target.map(targets) {
            return Ok(Diff::unchanged(match target {
                Some(target) => format!("mail to {name} goes to {target}"),
                None => format!("there is no alias {name}"),
            }));
        }
        let new = target.map(|target| format!("{name}: {target}\n")).unwrap_or_default();
        let line = |(place, line): (usize, &&str)| match own.binary_search(&place) {
            Ok(0) => new.clone(),
            Ok(_) => String::new(),
            Err(_) => (*line).to_owned(),
        };
        let text: String = lines.iter().enumerate().map(line).collect();
        let mut diff =
            self.file.rewrite(&if own.is_empty() { appended(&text, &new) } else { text })?;
        let compile = |program: &str| {
            Action::assign("mail aliases".into(), (), Command::new(program))
                .changing(Changed::Aliases(program.into()))
        };
        diff.actions.extend(self.compiler.map(compile));
        Ok(diff)
    }
}

arguments! {
    /// Sends a name's mail elsewhere, in /etc/aliases. Runs `newaliases` if the host has it.
    ///
    /// ```yaml
    /// root:
    ///   alias.present:
    ///     - target: admins@example.org
    /// ```
    pub struct Present {
        /// The local name.
        name: Word,
        /// Where its mail goes: one address or several.
        target: Vec<Line>,
    }
}

impl State for Present {
    const NAME: &'static str = "alias.present";
    type Supplied = ();
    type Observed = Aliases;

    fn validate(&self) -> Validation {
        ensure(!self.name.contains(':'), "name", "`name` may not have a colon")?;
        let is_given = !self.target.is_empty() && self.target.iter().all(|it| !it.is_empty());
        ensure(is_given, "target", "argument `target` is required")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Aliases> {
        Aliases::observe(host)
    }

    fn diff(&self, aliases: Aliases) -> Result<Diff> {
        aliases.set(&self.name, Some(&joined(&self.target, ", ")))
    }
}

arguments! {
    /// Removes a name from /etc/aliases. Runs `newaliases` if the host has it.
    ///
    /// ```yaml
    /// webmaster:
    ///   alias.absent
    /// ```
    pub struct Absent {
        /// The local name.
        name: Word,
    }
}

impl State for Absent {
    const NAME: &'static str = "alias.absent";
    type Supplied = ();
    type Observed = Aliases;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Aliases> {
        Aliases::observe(host)
    }

    fn diff(&self, aliases: Aliases) -> Result<Diff> {
        aliases.set(&self.name, None)
    }
}
