//! Prints a plan or a run in the chosen format.

use std::time::Duration;

use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::stored::Origin;
use saltmarsh_model::program::Mode;

use super::{Output, Style, Text, header, html, json, listing, markdown, summary};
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
        if report.mode == Mode::DryRun {
            self.write_header(format, &header::text(report, origin, false));
        }
        self.write_report(format, report, origin, took, verbose);
        if format != Format::Text {
            self.message(&summary::write(self, report, took));
        }
    }

    pub fn stored_report(&self, format: Format, report: &Report, origin: &Origin, verbose: bool) {
        self.write_header(format, &header::text(report, origin, true));
        self.write_report(format, report, origin, report.duration(), verbose);
    }

    /// For `--confirm` to ask about.
    pub fn plan_text(
        &self,
        report: &Report,
        origin: &Origin,
        took: Duration,
        verbose: bool,
    ) -> Text {
        header::text(report, origin, false).append(&self.report_text(report, took, verbose)).clone()
    }

    /// Pages have their own. In Salt's JSON every top-level key is a host, so it has no room for one.
    fn write_header(&self, format: Format, header: &Text) {
        match format {
            Format::Text => self.result(header),
            Format::Json | Format::Yaml => self.message(header),
            _ => {}
        }
    }

    pub fn report_text(&self, report: &Report, took: Duration, verbose: bool) -> Text {
        let mut text = self.text();
        for section in listing::sections(report, verbose) {
            text.put(Style::Strong, &listing::heading(&section.hosts))
                .end_line()
                .append(&section.text(usize::MAX))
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
            Format::Html => self.write_stdout(html::write(self, report, origin, took, verbose)),
            _ => self.result(&self.report_text(report, took, verbose)),
        }
    }
}
