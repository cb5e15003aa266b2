use saltmarsh_host_modules::process::{Command, Setting};
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::verdict::Verdict;
use crate::changes::shown;
use crate::sources::Engine;
use crate::{Controller, Diff, Report, State, Template};

arguments! {
    /// Runs a shell command.
    ///
    /// It runs every time, unless `creates`, `unless`, `onlyif` or `onchanges` holds it back.
    ///
    /// ```yaml
    /// make-key:
    ///   cmd.run:
    ///     - name: ssh-keygen -t ed25519 -N '' -f /etc/deploy-key
    ///     - creates: /etc/deploy-key
    /// ```
    pub struct Run {
        /// The command.
        name: String,
        setting: Setting,
        /// The command's input.
        stdin: Option<String>,
        /// Starts the command and does not wait for it. Its output is discarded.
        bg: bool = false,
        /// `jinja` renders the command and `cwd` as templates.
        template: Engine = Engine::None,
        verdict: Verdict,
    }
}

impl Run {
    fn command(&self, host: &Observer<'_>) -> Result<Command> {
        if !self.bg {
            return self.setting.command(&self.name, host);
        }
        let job = match self.setting.non_posix_shell() {
            Some(shell) => super::quoted([shell, "-c", &self.name])?,
            None => self.name.clone(),
        };
        let line = match &self.stdin {
            None => format!("({job}\n) >/dev/null 2>&1 &"),
            // A shell gives a background job no input, so that is read first. The dot keeps its
            // last newlines.
            Some(_) => format!(
                "saltmarsh_input=$(command -p cat; echo .)\n\
                 (printf %s \"${{saltmarsh_input%.}}\" | ({job}\n)) >/dev/null 2>&1 &"
            ),
        };
        // Nothing would report that the job's shell is missing.
        let check = match self.setting.non_posix_shell() {
            Some(shell) => format!("{} || exit\n", super::quoted([shell, "-c", "exit"])?),
            None => String::new(),
        };
        self.setting.posix_command(&(check + &line), host)
    }
}

impl State for Run {
    const NAME: &'static str = "cmd.run";
    const REACTS: bool = true;
    /// The command and its folder, if they are templates.
    type Supplied = Option<(String, Option<String>)>;
    type Observed = Command;

    fn supply(&self, controller: &dyn Controller) -> Result<Self::Supplied> {
        if self.template == Engine::None {
            return Ok(None);
        }
        let render = |text: &str| controller.render(Template::Text(text), &Map::new());
        let cwd = self.setting.cwd.as_deref().map(|cwd| render(&shown(cwd))).transpose()?;
        Ok(Some((render(&self.name)?, cwd)))
    }

    fn observe(&self, rendered: &Self::Supplied, host: &Observer<'_>) -> Result<Command> {
        let mut run = self.clone();
        if let Some((name, cwd)) = rendered.clone() {
            (run.name, run.setting.cwd) = (name, cwd.map(Into::into));
        }
        Ok(run.command(host)?.stdin(self.stdin.clone().unwrap_or_default()))
    }

    fn diff(&self, command: Command) -> Result<Diff> {
        Ok(self.verdict.diff(&self.name, Action::Run(command)))
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        self.verdict.apply(diff, host)
    }
}
