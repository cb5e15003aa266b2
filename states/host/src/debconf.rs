//! `debconf.set`

use std::path::Path;

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::{ArgumentError, Arguments, FromArgument};
use saltmarsh_model::{Failure, Map, Value, arguments};

use crate::arguments::{Line, Validation, Word};
use crate::changes::old_and_new;
use crate::{Diff, State};

/// debconf's own tools lock these, and do not show passwords.
const DATABASES: [&str; 2] = ["/var/cache/debconf/config.dat", "/var/cache/debconf/passwords.dat"];
const PASSWORD: &str = "password";

arguments! {
    /// Answers a Debian package's questions before it is installed or configured.
    ///
    /// An answer of the type `password` is compared, but never shown.
    ///
    /// ```yaml
    /// postfix:
    ///   debconf.set:
    ///     - data:
    ///         postfix/main_mailer_type: {type: select, value: Internet Site}
    /// ```
    pub struct Set {
        /// The package that asks.
        name: Word,
        /// By question, a mapping of its `type` and its `value`.
        data: Map,
    }
}

arguments! {
    struct Given {
        kind | type: Word,
        value: Option<Value>,
    }
}

struct Answer {
    question: Word,
    kind: Word,
    value: Line,
}

impl Answer {
    fn read((question, given): (&Value, &Value)) -> std::result::Result<Self, String> {
        let Given { kind, value } =
            Given::parse(&Map::from_argument(given)?).map_err(|it| ArgumentError::join(&it))?;
        let value = match value.unwrap_or_default() {
            Value::Null => String::new(),
            Value::Bool(value) => value.to_string(),
            Value::List(items) => Vec::from_iter(items.iter().map(Value::to_string)).join(", "),
            value => value.to_string(),
        };
        // debconf reads `\n` as a line break, and joins a line that ends with `\` to the next.
        if value.contains(['\n', '\r', '\0'])
            || value.contains("\\n")
            || value.trim_end().ends_with('\\')
        {
            return Err(r"its value must be one line, without `\n` or a `\` at its end".into());
        }
        Ok(Self { question: Word::from_argument(question)?, kind, value: value.trim().into() })
    }

    fn subject(&self) -> String {
        format!("debconf {}", self.question)
    }

    /// `None` if nobody has answered the question.
    fn find(&self, database: &str) -> Option<String> {
        let field = |record: &str, name: &str| {
            record.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
        };
        let is_own = |record: &&str| field(record, "Name:").as_deref() == Some(&self.question);
        database.split("\n\n").filter(is_own).find_map(|record| field(record, "Value:"))
    }
}

impl Set {
    fn answers(&self) -> std::result::Result<Vec<Answer>, ArgumentError> {
        let read = |entry: (&Value, &Value)| {
            Answer::read(entry)
                .map_err(|cause| ArgumentError::new("data", format!("`{}`: {cause}", entry.0)))
        };
        self.data.iter().map(read).collect()
    }
}

impl State for Set {
    const NAME: &'static str = "debconf.set";
    type Supplied = ();
    /// One for each question.
    type Observed = Vec<Option<String>>;

    fn validate(&self) -> Validation {
        self.answers().map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let [plain, secret] = DATABASES.map(|path| host.read_file(Path::new(path)));
        let plain = plain?.ok_or_else(|| Failure::missing("this host has no debconf"))?;
        let database = [plain, b"\n\n".into(), secret?.unwrap_or_default()].concat();
        let database = String::from_utf8_lossy(&database);
        let answers = self.answers()?;
        answers.iter().map(|it| host.setting(&it.subject(), || Ok(it.find(&database)))).collect()
    }

    fn diff(&self, found: Self::Observed) -> Result<Diff> {
        let mut diff = Diff::unchanged(format!("the questions of {} are answered", self.name));
        for (answer, old) in self.answers()?.into_iter().zip(found) {
            let Answer { question, kind, value } = &answer;
            if old.as_deref() == Some(value) {
                continue;
            }
            diff.comment = format!("answer the questions of {}", self.name);
            match &**kind {
                PASSWORD => diff.changes.set(&**question, "(password hidden)"),
                _ => diff.changes.set(&**question, old_and_new(old, &**value)),
            }
            let line = format!("{} {question} {kind} {value}\n", self.name);
            let set = Command::system("debconf-set-selections").stdin(line);
            diff.actions.push(Action::assign(answer.subject(), Some(value.to_string()), set));
        }
        Ok(diff)
    }
}
