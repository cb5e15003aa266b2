//! A report as one self-contained page.

mod picture;
mod timeline;

use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::stored::Origin;
use saltmarsh_model::program::Mode;

use super::text::harmless;
use super::{Style, Text, listing};

/// Later sections start closed, so that a page of hundreds opens at once.
const OPEN_SECTIONS: usize = 10;

pub fn write(report: &Report, origin: &Origin, summary: &Text, verbose: bool) -> String {
    let titled = |title: &str, body: String| {
        if body.is_empty() { body } else { format!("<h2>{title}</h2>\n{body}\n") }
    };
    let sections =
        listing::sections(report, verbose).into_iter().enumerate().map(|(number, section)| {
            let open = if number < OPEN_SECTIONS { " open" } else { "" };
            let (hosts, heading) = (
                hosts_attribute(section.hosts.iter().copied()),
                escape(&listing::heading(&section.hosts)),
            );
            format!(
                "<details{open} {hosts}><summary>{heading}</summary>{}</details>\n",
                styled(&section.body)
            )
        });
    let timing = if report.mode == Mode::Apply {
        titled("Timeline", timeline::write(report))
            + &titled("Critical path", styled(&timeline::critical_path(report)))
    } else {
        String::new()
    };
    format!(
        include_str!("page.html"),
        title = escape(&listing::title(report, origin)),
        byline = escape(&listing::byline(origin)),
        style = include_str!("page.css"),
        script = include_str!("filter.js"),
        body = [
            styled(summary),
            timing,
            titled("Graph", picture::write(report)),
            titled("Order between hosts", styled(&listing::order(report))),
            titled("Changes", sections.collect()),
        ]
        .concat(),
    )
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

fn styled(text: &Text) -> String {
    let piece = |(style, piece): &(Style, String)| match style {
        Style::Plain => escape(piece),
        _ => format!("<span class=\"{}\">{}</span>", class(*style), escape(piece)),
    };
    let lines: Vec<String> = text.lines().map(|line| line.iter().map(piece).collect()).collect();
    if lines.is_empty() { String::new() } else { format!("<pre>{}</pre>", lines.join("\n")) }
}
