//! Reads what `zypper --xmlout` prints.

use super::{Consequence, rpm};

const ENTITIES: [(&str, &str); 5] =
    [("&apos;", "'"), ("&quot;", "\""), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")];

fn unescaped(text: &str) -> String {
    ENTITIES
        .iter()
        .fold(text.to_owned(), |text, (entity, character)| text.replace(entity, character))
}

/// All from an element's name to the next `<`, which zypper always escapes elsewhere.
pub(super) struct Element<'a>(&'a str);

impl Element<'_> {
    /// An attribute, or nothing.
    pub fn get(&self, name: &str) -> String {
        let rest = self.0.split_once(&format!(" {name}=\"")).map_or("", |it| it.1);
        unescaped(rest.split('"').next().unwrap_or_default())
    }

    fn name(&self) -> &str {
        self.0.split([' ', '>']).next().unwrap_or_default()
    }

    fn text(&self) -> String {
        unescaped(self.0.split_once('>').map_or("", |it| it.1.trim()))
    }
}

pub(super) fn elements<'a>(output: &'a str, name: &'a str) -> impl Iterator<Item = Element<'a>> {
    output.split('<').map(Element).filter(move |it| it.name() == name)
}

/// The errors, and the conflicts that it would have asked about.
pub(super) fn complaint(output: &str) -> String {
    let errors = elements(output, "message").filter(|it| it.get("type") != "info");
    let texts = Vec::from_iter(errors.chain(elements(output, "description")).map(|it| it.text()));
    if texts.is_empty() { output.into() } else { texts.join("\n").trim().into() }
}

pub(super) fn skipped_repositories(output: &str) -> Vec<String> {
    let name = |it: Element<'_>| {
        Some(it.text().strip_prefix("Skipping repository '")?.rsplit_once('\'')?.0.into())
    };
    elements(output, "message").filter_map(name).collect()
}

/// What a transaction's summary lists, each with the version that it shows.
pub(super) fn consequences(output: &str) -> Vec<(Consequence, String)> {
    let (mut found, mut section) = (Vec::<(Consequence, String)>::new(), String::new());
    for element in output.split('<').map(Element) {
        match element.name() {
            name if name.starts_with("to-") || name.starts_with("/to-") => section = name.into(),
            "solvable" if section.starts_with("to-") && element.get("type") == "package" => {
                let name = rpm::qualified_name(&element.get("name"), &element.get("arch"));
                let version = rpm::plain_version(&element.get("edition")).to_owned();
                let entry = (
                    Consequence::new(name, (section != "to-remove").then(|| version.clone())),
                    version,
                );
                found.extend((!found.contains(&entry)).then_some(entry));
            }
            _ => {}
        }
    }
    found
}
