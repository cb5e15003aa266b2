//! Everything that saltmarsh prints goes through here. Results go to standard output, and
//! progress and diagnostics to standard error.

mod changes;
mod diagnostics;
pub mod graph;
mod html;
pub mod json;
mod listing;
mod markdown;
mod progress;
mod report;
pub mod summary;
mod text;

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use listing::heading;
pub use progress::Progress;
use saltmarsh_fleet::Faults;
use saltmarsh_model::Value;
use saltmarsh_secrets::Secrets;
use saltmarsh_sls::Tree;
use serde::Serialize;
pub use text::{Style, Text};

use crate::arguments::Format;

pub struct Output {
    colour_results: bool,
    colour_messages: bool,
    /// Standard error is a terminal on which lines can be redrawn.
    live: bool,
    /// Events arrive redacted. Everything else is redacted here, on its way out.
    secrets: Arc<Secrets>,
    has_lost_results: AtomicBool,
}

/// A line on the terminal that goes away when this is dropped.
pub struct StatusLine(bool);

impl Output {
    pub fn new() -> Self {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let capable = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let colour = |terminal: bool| {
            !is_set("NO_COLOR") && (terminal && capable || is_set("CLICOLOR_FORCE"))
        };
        Self {
            colour_results: colour(std::io::stdout().is_terminal()),
            colour_messages: colour(std::io::stderr().is_terminal()),
            secrets: Arc::default(),
            has_lost_results: AtomicBool::new(false),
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
        self.write_stdout(&text.render(self.colour_results, &self.secrets));
    }

    pub fn message(&self, text: &Text) {
        self.write_stderr(&text.render(self.colour_messages, &self.secrets));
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
            let mut fault = fault.clone();
            self.secrets.diagnostic(&mut fault);
            self.write_stderr(&self.secrets.text(&diagnostics::render(
                &fault,
                hosts,
                tree,
                self.colour_messages,
            )));
        }
    }

    /// JSON, or else YAML, which is also the text form of data.
    pub fn data(&self, format: Format, data: &impl Serialize) {
        if self.secrets.is_empty() {
            return self.write_data(format, data);
        }
        // Redacting the text could break its syntax, so the values are redacted instead.
        match serde_json::to_value(data).and_then(serde_json::from_value::<Value>) {
            Ok(mut data) => {
                self.secrets.value(&mut data);
                self.write_data(format, &data);
            }
            Err(error) => self.lose_results(&error),
        }
    }

    fn write_data(&self, format: Format, data: &impl Serialize) {
        let written = match format {
            Format::Json => json::to_string(data).map_err(|error| error.to_string()),
            _ => serde_yaml::to_string(data).map_err(|error| error.to_string()),
        };
        match written {
            Ok(text) => self.write_stdout(&text),
            Err(cause) => self.lose_results(&cause),
        }
    }

    pub fn status(&self, text: &str) -> StatusLine {
        if self.live {
            self.message(self.text().put(Style::Faint, text));
        }
        StatusLine(self.live)
    }

    // A closed pipe must neither stop a run half-way nor change its exit code.
    fn write_stdout(&self, text: &str) {
        match std::io::stdout().lock().write_all(text.as_bytes()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                self.lose_results(&error);
            }
            _ => {}
        }
    }

    fn lose_results(&self, cause: &dyn std::fmt::Display) {
        self.has_lost_results.store(true, Ordering::Relaxed);
        self.error(&format!("cannot write the results: {cause}"));
    }

    pub fn has_lost_results(&self) -> bool {
        self.has_lost_results.load(Ordering::Relaxed)
    }

    fn write_stderr(&self, text: &str) {
        let _ = std::io::stderr().lock().write_all(text.as_bytes());
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        if self.0 {
            let _ = console::Term::stderr().clear_line();
        }
    }
}
