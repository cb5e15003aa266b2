use saltmarsh_host_modules::files::StagedCommand;
use saltmarsh_host_modules::process::Setting;
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::arguments::Url;
use saltmarsh_model::{Failure, Map, Value, arguments};

use super::verdict::Verdict;
use crate::sources::{Source, SourceHash, Sources, Templating};
use crate::{Controller, Diff, Report, State};

arguments! {
    /// Copies a script to the host and runs it.
    ///
    /// ```yaml
    /// migrate:
    ///   cmd.script:
    ///     - source: /opt/app/migrate.sh
    ///     - args: --to 14
    ///     - cwd: /opt/app
    /// ```
    pub struct Script {
        /// The script and its arguments, unless `source` and `args` give them.
        name: Url,
        /// The script.
        source: Option<Source>,
        /// Its arguments: text that the shell reads, or a list that is passed as it is.
        args: Option<Value>,
        templating: Templating,
        setting: Setting,
        /// The script's input.
        stdin: Option<String>,
        verdict: Verdict,
    }
}

impl Script {
    fn source(&self) -> Source {
        let first_word = || Source::new(self.name.split(' ').next().unwrap_or_default());
        self.source.clone().unwrap_or_else(first_word)
    }

    fn arguments(&self) -> Result<String> {
        Ok(match &self.args {
            Some(Value::List(words)) => {
                let words: Vec<String> = words.iter().map(Value::to_string).collect();
                shlex::try_join(words.iter().map(String::as_str))
                    .map_err(|error| Failure::new(format!("argument `args`: {error}")))?
            }
            Some(text) => text.to_string(),
            // An ID with spaces is not a command line, unless it starts with the script.
            None => {
                let rest = self.name.strip_prefix(&self.source().address);
                rest.filter(|rest| rest.starts_with(' ')).unwrap_or_default().to_owned()
            }
        })
    }
}

impl State for Script {
    const NAME: &'static str = "cmd.script";
    const REACTS: bool = true;
    type Supplied = Sources;
    /// Nothing, if the file roots lack the script.
    type Observed = Option<StagedCommand>;

    fn supply(&self, controller: &dyn Controller) -> Result<Sources> {
        let template = (&self.templating, &Map::new());
        let source = self.source();
        // As in Salt, a script that is not there fails only when it is to run.
        if source.host_path()?.is_none() && controller.file(&source.address)?.is_none() {
            return Ok(Sources::default());
        }
        Sources::supply(&[source], &SourceHash::none(), Some(template), controller)
    }

    fn observe(&self, sources: &Sources, host: &Observer<'_>) -> Result<Self::Observed> {
        if sources.is_empty() {
            return Ok(None);
        }
        let command = self.setting.command(&format!("\"$0\" {}", self.arguments()?), host)?;
        let source = self.source();
        let extension = source.file_name().rsplit_once('.').map(|(_, end)| format!(".{end}"));
        Ok(Some(StagedCommand {
            command: command.stdin(self.stdin.clone().unwrap_or_default()),
            contents: sources.find(host)?.contents,
            suffix: extension.unwrap_or_default(),
            folder: None,
        }))
    }

    fn diff(&self, script: Self::Observed) -> Result<Diff> {
        let Some(script) = script else {
            let comment = format!("cannot run {}: it does not exist", self.source().url);
            return Ok(Diff { undecided: true, ..Diff::unchanged(comment) });
        };
        Ok(self.verdict.diff(&self.source().url, Action::Script(script)))
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        if diff.undecided && diff.actions.is_empty() {
            return Err(Failure::new(diff.comment).with_changes(Map::new().with("retcode", 1)));
        }
        self.verdict.apply(diff, host)
    }
}
