use std::path::PathBuf;

use saltmarsh_host_modules::files::LastLink;
use saltmarsh_host_modules::process::{Command, Setting};
use saltmarsh_host_modules::{Action, Actor, Observer, Result, functions};
use saltmarsh_model::{Failure, Map, arguments};

use crate::arguments::{Validation, Word, ensure};
use crate::changes::shown;
use crate::editing::holds_anything;
use crate::pip::{Installation, Pip, Wanted, transact};
use crate::sources::Sources;
use crate::{Controller, Diff, Report, State};

arguments! {
    /// Creates a Python virtualenv, and installs packages into it.
    ///
    /// ```yaml
    /// /srv/app/venv:
    ///   virtualenv.managed:
    ///     - pip_pkgs: [gunicorn]
    /// ```
    pub struct Managed {
        /// Its folder.
        name: PathBuf,
        /// The program that creates it. By default `virtualenv`, or without one Python's `venv`.
        venv_bin: Option<Word>,
        /// The Python that it is for.
        python: Option<Word>,
        /// Lets it see the host's own packages.
        system_site_packages: bool = false,
        /// Empties it and starts again, on every run.
        clear: bool = false,
        setting: Setting,
        installation: Installation,
    }
}

impl Managed {
    fn creation(&self, host: &Observer<'_>) -> Result<Command> {
        let has_virtualenv =
            functions::call("cmd.has_exec", &["virtualenv".into()], &Map::new(), host)?;
        let program =
            self.venv_bin.as_deref().or(has_virtualenv.is_truthy().then_some("virtualenv"));
        let command = match program.filter(|program| *program != "venv") {
            Some(program) => {
                Command::new(program).args(self.python.iter().map(|it| format!("--python={it}")))
            }
            None => Command::new(self.python.as_deref().unwrap_or("python3")).args(["-m", "venv"]),
        };
        let command = command.args(self.system_site_packages.then_some("--system-site-packages"));
        self.setting.apply(command.args(self.clear.then_some("--clear")).arg(&self.name), host)
    }
}

impl State for Managed {
    const NAME: &'static str = "virtualenv.managed";
    type Supplied = Vec<Sources>;
    /// The command that creates it, if that is needed, and what pip then has to do.
    type Observed = (Option<Command>, Wanted);

    fn validate(&self) -> Validation {
        let is_below_root = self.name.is_absolute() && self.name.parent().is_some();
        ensure(is_below_root, "name", "`name` must be the absolute path of a folder")?;
        self.installation.validate(None)
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Vec<Sources>> {
        self.installation.supply(controller)
    }

    fn observe(&self, requirements: &Vec<Sources>, host: &Observer<'_>) -> Result<Self::Observed> {
        let python = self.name.join("bin/python");
        let exists = host.exists(&self.name.join("bin/activate"))?
            && host.entry(&python, LastLink::Keep)?.is_some();
        if self.clear && !exists && holds_anything(&self.name, host)? {
            let name = self.name.display();
            return Err(Failure::new(format!("{name} is not a virtualenv, so it is not cleared")));
        }
        let is_new = self.clear || !exists;
        let pip = Pip::of_python(&python, &self.setting, host)?;
        let wanted = self.installation.observe(None, (pip, is_new), requirements, host)?;
        Ok((is_new.then(|| self.creation(host)).transpose()?, wanted))
    }

    fn diff(&self, (creation, wanted): Self::Observed) -> Result<Diff> {
        let name = shown(&self.name);
        let diff = match creation {
            None => Diff::unchanged(format!("{name} is as it should be")),
            Some(command) => Diff::change(
                format!("create {name}"),
                Map::new().with("new", name),
                vec![Action::Run(command)],
            ),
        };
        Ok(Diff { destructive: self.clear, ..diff.and(self.installation.diff(wanted)) })
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        transact(diff, host)
    }
}
