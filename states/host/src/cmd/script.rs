use saltmarsh_host_modules::files::StagedCommand;
use saltmarsh_host_modules::process::{Setting, shell_words};
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::arguments::Url;
use saltmarsh_model::{Failure, Map, Value, arguments};

use super::quoted;
use super::verdict::Verdict;
use crate::arguments::{Validation, ensure};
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
        /// Its arguments: a list, or text that is split into words at spaces outside quotes.
        /// Variables and wildcards are not expanded.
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

    /// As a POSIX shell must be given them.
    fn arguments(&self) -> Result<String> {
        let text = match &self.args {
            Some(Value::List(words)) => {
                let words: Vec<String> = words.iter().map(Value::to_string).collect();
                return quoted(words.iter().map(String::as_str));
            }
            Some(text) => text.to_string(),
            // An ID with spaces is not a command line, unless it starts with the script.
            None => {
                let rest = self.name.strip_prefix(&self.source().address);
                rest.filter(|rest| rest.starts_with(' ')).unwrap_or_default().to_owned()
            }
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " %+,-./:=@_".contains(c);
        if text.chars().all(is_plain) && !text.starts_with('=') && !text.contains(" =") {
            return Ok(text);
        }
        let unclosed = || Failure::new("a quote in the script's arguments is not closed");
        quoted(shell_words(&text).ok_or_else(unclosed)?.iter().map(String::as_str))
    }

    /// The script's path is `$0`.
    fn line(&self) -> Result<String> {
        let call = format!("\"$0\" {}", self.arguments()?);
        let Some(shell) = self.setting.non_posix_shell() else { return Ok(call) };
        // The state's shell reads a script that names no interpreter.
        let shell = quoted([shell])?;
        Ok(format!("case $(head -c 4 \"$0\") in '#!'*|?ELF) {call};; *) {shell} {call};; esac"))
    }
}

impl State for Script {
    const NAME: &'static str = "cmd.script";
    const REACTS: bool = true;
    type Supplied = Sources;
    /// Nothing, if the file roots lack the script.
    type Observed = Option<StagedCommand>;

    fn validate(&self) -> Validation {
        let argument = if self.args.is_some() { "args" } else { "name" };
        ensure(
            self.arguments().is_ok(),
            argument,
            "a quote in the script's arguments is not closed",
        )
    }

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
        let command = self.setting.posix_command(&self.line()?, host)?;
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
