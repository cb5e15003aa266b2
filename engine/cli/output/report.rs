//! Prints a plan or a run in the chosen format.

use std::time::Duration;

use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::stored::Origin;

use super::{Output, Style, Text, html, json, listing, markdown, summary};
use crate::arguments::Format;

impl Output {
    /// For one that has just ended. Whatever the format, the admin sees the summary.
    pub fn report(
        &self,
        format: Format,
        report: &Report,
        origin: &Origin,
        took: Duration,
        verbose: bool,
    ) {
        self.write_report(format, report, origin, took, verbose);
        if format != Format::Text {
            self.message(&summary::write(self, report, took));
        }
    }

    pub fn stored_report(&self, format: Format, report: &Report, origin: &Origin, verbose: bool) {
        if format == Format::Text {
            let mut heading = self.text();
            heading.put(Style::Strong, &listing::title(report, origin)).end_line();
            self.result(heading.put(Style::Faint, &listing::byline(origin)).end_line().end_line());
        }
        self.write_report(format, report, origin, report.duration(), verbose);
    }

    pub fn report_text(&self, report: &Report, took: Duration, verbose: bool) -> Text {
        let mut text = self.text();
        for section in listing::sections(report, verbose) {
            text.put(Style::Strong, &listing::heading(&section.hosts))
                .end_line()
                .append(&section.body)
                .end_line();
        }
        let order = listing::order(report);
        if !order.is_empty() {
            text.put(Style::Strong, "Order between hosts").end_line().append(&order).end_line();
        }
        text.append(&summary::write(self, report, took)).already_redacted();
        text
    }

    fn write_report(
        &self,
        format: Format,
        report: &Report,
        origin: &Origin,
        took: Duration,
        verbose: bool,
    ) {
        let summary = || summary::write(self, report, took);
        match format {
            Format::Json | Format::Yaml => self.data(format, &json::Results(report)),
            Format::Markdown => {
                self.write_stdout(markdown::write(report, origin, &summary(), verbose))
            }
            Format::Html => self.write_stdout(html::write(report, origin, &summary(), verbose)),
            _ => self.result(&self.report_text(report, took, verbose)),
        }
    }
}
