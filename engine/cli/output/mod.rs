//! Everything that saltmarsh prints goes through here. Results go to standard output, and
//! progress and diagnostics to standard error.

mod changes;
mod debug;
mod diagnostics;
pub mod graph;
mod header;
mod html;
pub mod json;
mod listing;
mod markdown;
mod progress;
mod report;
mod sequence;
mod stream;
pub mod summary;
mod tense;
mod terminal;
mod text;

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use listing::heading;
pub use progress::Progress;
use saltmarsh_fleet::Faults;
use saltmarsh_model::Value;
use saltmarsh_secrets::Secrets;
use saltmarsh_sls::Tree;
use serde::{Deserialize, Serialize};
use stream::{Stream, Target};
pub use terminal::as_left;
pub use text::{Style, Text};

use crate::arguments::Format;
use crate::exit::Exit;
use crate::signals;

/// After a signal has cancelled the run, a reader that takes nothing for this long is left.
const READER_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Output {
    colour_results: bool,
    colour_messages: bool,
    /// Standard error is a terminal on which lines can be redrawn.
    live: bool,
    /// Events and data arrive redacted. Other text is redacted here, on its way out.
    secrets: Arc<Secrets>,
    has_lost_results: AtomicBool,
    has_left_readers: AtomicBool,
    stdout: Stream,
    stderr: Stream,
}

/// A line on the terminal that goes away when this is dropped.
pub struct StatusLine(Option<Stream>);

impl Output {
    pub fn new() -> Self {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let capable = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let colour = |terminal: bool| {
            !is_set("NO_COLOR") && (terminal && capable || is_set("CLICOLOR_FORCE"))
        };
        let (stdout, stderr) = Stream::pair();
        Self {
            stdout,
            stderr,
            colour_results: colour(std::io::stdout().is_terminal()),
            colour_messages: colour(std::io::stderr().is_terminal()),
            secrets: Arc::default(),
            has_lost_results: AtomicBool::new(false),
            has_left_readers: AtomicBool::new(false),
            live: capable && std::io::stderr().is_terminal(),
        }
    }

    pub fn secrets(&self) -> &Arc<Secrets> {
        &self.secrets
    }

    pub fn text(&self) -> Text {
        Text::default()
    }

    pub fn result(&self, text: &Text) {
        self.write_stdout(text.render(self.colour_results, &self.secrets));
    }

    pub fn message(&self, text: &Text) {
        self.write_stderr(text.render(self.colour_messages, &self.secrets));
    }

    pub fn error(&self, message: &str) {
        self.message(
            self.text()
                .put(Style::Bad, "error")
                .put(Style::Strong, &format!(": {message}"))
                .end_line(),
        );
    }

    pub fn warning(&self, message: &str) {
        self.message(
            self.text().put(Style::Change, "warning").plain(&format!(": {message}")).end_line(),
        );
    }

    pub fn faults(&self, faults: &Faults, tree: Option<&Tree>) {
        for (fault, hosts) in &faults.0 {
            let colour = self.colour_messages;
            self.write_stderr(diagnostics::render(fault, hosts, tree, &self.secrets, colour));
        }
    }

    /// JSON, or else YAML, which is also the text form of data. Only the caller can tell data
    /// from structure, so it must have redacted `data`.
    pub fn data(&self, format: Format, data: &impl Serialize) {
        let written = match format {
            Format::Json => json::to_string(data).map_err(|error| error.to_string()),
            _ => (serde_yaml::to_value(data).and_then(Value::deserialize))
                .map(|data| saltmarsh_sls::yaml::display(&data))
                .map_err(|error| error.to_string()),
        };
        match written {
            Ok(text) => self.write_stdout(text),
            Err(cause) => self.lose_results(&cause),
        }
    }

    /// As [`Self::data`], but YAML keeps the types of keys, and binary data.
    pub fn value(&self, format: Format, data: &Value) {
        match format {
            Format::Json => self.data(format, data),
            _ => self.write_stdout(saltmarsh_sls::yaml::display(data)),
        }
    }

    /// A file's text, which must be redacted. Only for a terminal are control characters escaped.
    pub fn file(&self, contents: &str) {
        match std::io::stdout().is_terminal() {
            true => self.result(self.text().block(0, Style::Plain, contents).already_redacted()),
            false => self.write_stdout(contents.to_owned()),
        }
    }

    pub fn status(&self, text: &str) -> StatusLine {
        if self.live {
            self.message(self.text().put(Style::Faint, text).already_redacted());
        }
        StatusLine(self.live.then(|| self.stderr.clone()))
    }

    /// Waits until all has been read. `false` if a signal ended the wait.
    pub fn flush(&self) -> bool {
        let earlier = signals::received();
        let give_up = |idle: Duration| {
            signals::received() > earlier || signals::has_cancelled() && idle > READER_TIMEOUT
        };
        let is_read = !self.has_left_readers.load(Ordering::Relaxed)
            && self.stdout.flush(give_up)
            && self.stderr.flush(give_up);
        self.has_left_readers.store(!is_read, Ordering::Relaxed);
        is_read
    }

    /// Waits for the readers, and gives the exit code that then holds.
    pub fn finish(&self, exit: Exit) -> Exit {
        if !self.flush() {
            return Exit::Interrupted;
        }
        if let Some(error) = self.stdout.take_failure() {
            self.lose_results(&error);
            self.flush();
        }
        match exit {
            Exit::Done | Exit::Changes if self.has_lost_results.load(Ordering::Relaxed) => {
                Exit::Failed
            }
            exit => exit,
        }
    }

    fn lose_results(&self, cause: &dyn std::fmt::Display) {
        self.has_lost_results.store(true, Ordering::Relaxed);
        self.error(&format!("cannot write the results: {cause}"));
    }

    fn write_stdout(&self, text: String) {
        self.stdout.send(Target::Stdout, text);
    }

    fn write_stderr(&self, text: String) {
        self.stderr.send(Target::Stderr, text);
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        if let Some(stderr) = &self.0 {
            stderr.send(Target::Stderr, "\r\x1b[2K".into());
        }
    }
}
