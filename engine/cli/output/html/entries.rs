//! The results on a page: by kind for the reviewer, and beside them in the order of the run.

use super::{class, escape, hosts_attribute, spans, styled};
use crate::output::listing::{self, Entry, Kind, Section};

/// Later ones of a kind start closed, so that a page of thousands opens at once.
const OPEN_ENTRIES: usize = 300;

/// Each entry has a number, which is its place in the run.
pub struct Entries<'a>(Vec<(&'a Section<'a>, &'a Entry)>);

impl<'a> Entries<'a> {
    pub fn of(sections: &'a [Section<'a>]) -> Self {
        Self(
            sections
                .iter()
                .flat_map(|it| it.entries.iter().map(move |entry| (it, entry)))
                .collect(),
        )
    }

    pub fn of_kind(&self, kind: Kind) -> String {
        let alike = self.0.iter().zip(1..).filter(|((_, entry), _)| entry.kind == kind);
        let card = |(place, (&(section, entry), number)): (usize, (&(&Section, &Entry), usize))| {
            let open = if place < OPEN_ENTRIES { " open" } else { "" };
            format!(
                "<details{open} id=\"e{number}\" class=\"entry\" {}><summary>{}\
                 <span class=\"hosts\">{}</span></summary>{}</details>\n",
                hosts_attribute(section.hosts.iter().copied()),
                entry.headline().lines().map(spans).collect::<String>(),
                escape(&listing::heading(&section.hosts)),
                styled(&entry.body)
            )
        };
        alike.enumerate().map(card).collect()
    }

    /// A link to each.
    pub fn outline(&self) -> String {
        let (mut outline, mut number) = (String::new(), 0);
        for run in self.0.chunk_by(|one, next| std::ptr::eq(one.0, next.0)) {
            outline += &format!("<div><h3>{}</h3>", escape(&listing::heading(&run[0].0.hosts)));
            for (_, Entry { style, label, .. }) in run {
                number += 1;
                let (class, label) = (class(*style), escape(label));
                outline += &format!("<a href=\"#e{number}\" class=\"{class}\">{label}</a>");
            }
            outline += "</div>\n";
        }
        outline
    }
}
