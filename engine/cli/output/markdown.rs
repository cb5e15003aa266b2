//! A report that fits in a pull request's comment.
//!
//! All text from users and hosts stands in code, where Markdown, HTML and mentions mean nothing.

use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::stored::Origin;

use super::html::escape;
use super::summary::count;
use super::{Style, Text, listing};

/// GitHub takes 65,536 characters.
const ROOM: usize = 60_000;
const SUMMARY_ROOM: usize = 10_000;

pub fn write(report: &Report, origin: &Origin, summary: &Text, verbose: bool) -> String {
    let code =
        |text: &str| format!("<code>{}</code>", escape(&console::truncate_str(text, 500, "…")));
    let mut page = format!("<h3>{}</h3>\n\n", code(&listing::title(report, origin)));
    page += &fenced(summary, SUMMARY_ROOM);
    let order = listing::order(report);
    if !order.is_empty() {
        page += &format!("**Order between hosts**\n\n{}", fenced(&order, SUMMARY_ROOM));
    }
    let sections = listing::sections(report, verbose);
    let open = if sections.len() <= 3 { " open" } else { "" };
    for (shown, section) in sections.iter().enumerate() {
        let Some(room @ 2000..) = ROOM.checked_sub(page.len()) else {
            let left = count(sections.len() - shown, "more group");
            page += &format!(
                "**{left} of hosts did not fit.** `saltmarsh show plan` has all of it.\n\n"
            );
            break;
        };
        let body = fenced(&section.body, room - 1000);
        page += &format!(
            "<details{open}><summary>{}</summary>\n\n{body}</details>\n\n",
            code(&listing::heading(&section.hosts))
        );
    }
    page + &format!("<p><sub>{}</sub></p>\n", code(&listing::byline(origin)))
}

/// As a diff, whose first column gives each line its colour.
fn fenced(text: &Text, room: usize) -> String {
    let mut body = String::new();
    let lines: Vec<_> = text.lines().collect();
    for (shown, line) in lines.iter().enumerate() {
        let plain: String = line.iter().map(|(_, piece)| piece.as_str()).collect();
        let sign =
            match line.iter().find(|(_, piece)| !piece.trim().is_empty()).map(|(style, _)| style) {
                Some(Style::Added) => '+',
                Some(Style::Removed | Style::Bad) => '-',
                Some(Style::Change) => '!',
                _ => ' ',
            };
        let plain = if plain.trim_start().starts_with(sign) && sign != ' ' {
            plain.replacen(sign, " ", 1)
        } else {
            plain
        };
        let plain = console::truncate_str(&plain, 1000, "…");
        if body.len() + plain.len() > room {
            body += &format!(
                "  [{} more lines did not fit; `saltmarsh show plan` has them]\n",
                lines.len() - shown
            );
            break;
        }
        body += &format!("{sign}{plain}\n");
    }
    let longest = body.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}diff\n{body}{fence}\n\n")
}
