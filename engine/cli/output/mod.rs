//! Everything that saltmarsh prints goes through here. Results go to standard output, and
//! progress and diagnostics to standard error.

mod changes;
mod diagnostics;
pub mod graph;
pub mod json;
mod progress;
pub mod results;
pub mod summary;
mod text;

use std::io::{IsTerminal, Write};

pub use progress::Progress;
use saltmarsh_fleet::Faults;
use saltmarsh_sls::Tree;
use serde::Serialize;
pub use text::{Style, Text};

use crate::arguments::Format;

pub struct Output {
    colour_results: bool,
    colour_messages: bool,
    /// Standard error is a terminal on which lines can be redrawn.
    live: bool,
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
            live: capable && std::io::stderr().is_terminal(),
        }
    }

    pub fn text(&self) -> Text {
        Text::default()
    }

    pub fn result(&self, text: &Text) {
        self.write_stdout(&text.render(self.colour_results));
    }

    pub fn message(&self, text: &Text) {
        self.write_stderr(&text.render(self.colour_messages));
    }

    pub fn error(&self, message: &str) {
        self.message(
            self.text()
                .put(Style::Bad, "error")
                .put(Style::Strong, ": ")
                .put(Style::Strong, message)
                .end_line(),
        );
    }

    pub fn faults(&self, faults: &Faults, tree: Option<&Tree>) {
        for (fault, hosts) in &faults.0 {
            self.write_stderr(&diagnostics::render(fault, hosts, tree, self.colour_messages));
        }
    }

    /// JSON, or else YAML, which is also the text form of data.
    pub fn data(&self, format: Format, data: &impl Serialize) {
        let written = match format {
            Format::Json => json::to_string(data).map_err(|error| error.to_string()),
            _ => serde_yaml::to_string(data).map_err(|error| error.to_string()),
        };
        match written {
            Ok(text) => self.write_stdout(&text),
            Err(cause) => self.error(&format!("cannot write the results: {cause}")),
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
                self.error(&format!("cannot write the results: {error}"));
            }
            _ => {}
        }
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
