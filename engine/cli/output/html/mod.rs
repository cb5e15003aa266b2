//! A report as one self-contained page.

mod entries;
mod picture;
mod timeline;

use std::time::Duration;

use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::stored::Origin;
use saltmarsh_model::program::Mode;

use self::entries::Entries;
use super::listing::Kind;
use super::text::harmless;
use super::{Output, Style, Text, header, listing, summary};

pub fn write(
    output: &Output,
    report: &Report,
    origin: &Origin,
    took: Duration,
    verbose: bool,
) -> String {
    let sections = listing::sections(report, verbose);
    let entries = Entries::of(&sections);
    let causes = styled(&summary::root_causes(output, report));
    let timing = if report.mode == Mode::Apply {
        titled("Timeline", timeline::write(report))
            + &titled("Critical path", styled(&timeline::critical_path(report)))
    } else {
        String::new()
    };
    let setting = |(name, value): &(String, String)| {
        format!("<li><span class=\"faint\">{}</span> {}</li>", escape(name), escape(value))
    };
    format!(
        include_str!("page.html"),
        title = escape(&header::title(report, origin)),
        byline = escape(&header::byline(origin)),
        settings = header::settings(origin).iter().map(setting).collect::<String>(),
        style = include_str!("page.css"),
        script = include_str!("filter.js"),
        outline = entries.outline(),
        body = [
            styled(&summary::counts(output, report, took)),
            titled("Failures", causes + &entries.of_kind(Kind::Failure)),
            titled("Destructive changes", entries.of_kind(Kind::Destructive)),
            titled("Diffs", entries.of_kind(Kind::Diff)),
            titled("Other states", entries.of_kind(Kind::Other)),
            titled("Blocked", entries.of_kind(Kind::Blocked)),
            titled("Order between hosts", styled(&listing::order(report))),
            timing,
            picture::write(report),
        ]
        .concat(),
    )
}

fn titled(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("<section><h2>{title}</h2>\n{body}</section>\n") }
}

pub fn escape(text: &str) -> String {
    let entity = |character| match character {
        '&' => "&amp;".to_owned(),
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '"' | '\'' => format!("&#{};", u32::from(character)),
        _ => character.into(),
    };
    harmless(text).chars().map(entity).collect()
}

/// Marks an element as belonging to these hosts, for the filter.
fn hosts_attribute<'a>(hosts: impl IntoIterator<Item = &'a str>) -> String {
    format!("data-hosts=\"{}\"", hosts.into_iter().map(escape).collect::<Vec<_>>().join("&#10;"))
}

fn class(style: Style) -> String {
    format!("{style:?}").to_lowercase()
}

fn spans(line: &[(Style, String)]) -> String {
    let piece = |(style, piece): &(Style, String)| match style {
        Style::Plain => escape(piece),
        _ => format!("<span class=\"{}\">{}</span>", class(*style), escape(piece)),
    };
    line.iter().map(piece).collect()
}

/// Without the margin that its lines share.
fn styled(text: &Text) -> String {
    let lines = Vec::from_iter(text.lines().map(spans));
    let margin = lines.iter().map(|it| it.len() - it.trim_start_matches(' ').len()).min();
    let Some(margin) = margin else { return String::new() };
    format!("<pre>{}</pre>", Vec::from_iter(lines.iter().map(|it| &it[margin..])).join("\n"))
}
