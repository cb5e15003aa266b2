//! A report that fits in a pull request's comment.
//!
//! All text from users and hosts stands in code, where Markdown, HTML and mentions mean nothing.

use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::stored::Origin;

use super::html::escape;
use super::listing::Section;
use super::summary::count;
use super::{Style, Text, header, listing};

/// GitHub takes 65,536 characters.
const ROOM: usize = 60_000;
const SUMMARY_ROOM: usize = 10_000;
/// How many lines an entry may keep. Long ones are cut first, so that every change is still named.
const CUTS: [usize; 6] = [usize::MAX, 400, 100, 30, 10, 3];
/// With more sections than this, they start closed.
const OPEN_SECTIONS: usize = 60;

pub fn write(report: &Report, origin: &Origin, summary: &Text, verbose: bool) -> String {
    let mut page = format!("<h3>{}</h3>\n\n", code(&header::title(report, origin)));
    page += &fenced(header::settings_text(origin).end_line().append(summary), SUMMARY_ROOM);
    let order = listing::order(report);
    if !order.is_empty() {
        page += &format!("**Order between hosts**\n\n{}", fenced(&order, SUMMARY_ROOM));
    }
    let (sections, room) = (listing::sections(report, verbose), ROOM.saturating_sub(page.len()));
    let mut changes = String::new();
    for lines in CUTS {
        let is_whole;
        (changes, is_whole) = list(&sections, lines, room);
        if is_whole {
            break;
        }
    }
    page + &changes + &format!("<p><sub>{}</sub></p>\n", code(&header::byline(origin)))
}

/// As many of the sections as fit, and whether that is all.
fn list(sections: &[Section], lines: usize, room: usize) -> (String, bool) {
    let open = if sections.len() <= OPEN_SECTIONS { " open" } else { "" };
    let (mut list, mut is_whole) = (String::new(), true);
    for (shown, section) in sections.iter().enumerate() {
        let Some(room @ 2000..) = room.checked_sub(list.len()) else {
            let left = count(sections.len() - shown, "more group");
            list += &format!(
                "**{left} of hosts did not fit.** `saltmarsh show plan` has all of it.\n\n"
            );
            return (list, false);
        };
        let text = section.text(lines);
        let (body, heading) = (fenced(&text, room - 1000), code(&listing::heading(&section.hosts)));
        is_whole &= body == fenced(&text, usize::MAX);
        list += &format!("<details{open}><summary>{heading}</summary>\n\n{body}</details>\n\n");
    }
    (list, is_whole)
}

fn code(text: &str) -> String {
    format!("<code>{}</code>", escape(&console::truncate_str(text, 500, "…")))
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
