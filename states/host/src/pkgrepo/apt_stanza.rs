//! Edits a deb822 stanza field by field, so that its other lines keep their text.

use super::apt_entry::Entry;

/// Entries that one stanza can hold: every combination of these types, URIs and suites.
struct Group<'a> {
    lists: [Vec<&'a str>; 3],
    /// What they share.
    model: &'a Entry,
}

fn shared(entry: &Entry) -> Entry {
    Entry { kind: String::new(), uri: String::new(), suite: String::new(), ..entry.clone() }
}

fn grouped(entries: &[Entry]) -> Vec<Group<'_>> {
    let mut groups = Vec::from_iter(entries.iter().map(|model| Group {
        lists: [&model.kind, &model.uri, &model.suite].map(|word| vec![word.as_str()]),
        model,
    }));
    for axis in (0..3).rev() {
        for group in std::mem::take(&mut groups) {
            let fits = |it: &&mut Group<'_>| {
                (0..3).all(|other| other == axis || it.lists[other] == group.lists[other])
                    && shared(it.model) == shared(group.model)
            };
            match groups.iter_mut().find(fits) {
                Some(wider) => wider.lists[axis].extend(&group.lists[axis]),
                None => groups.push(group),
            }
        }
    }
    groups
}

impl Group<'_> {
    fn fields(&self) -> Vec<(String, String)> {
        let [kind, uri, suite] = self.lists.each_ref().map(|words| words.join(" "));
        Entry { kind, uri, suite, ..self.model.clone() }.fields()
    }
}

/// Replaces, adds or removes a field with its continuation lines.
fn set(lines: &mut Vec<String>, name: &str, value: Option<&str>) {
    let is_it = |line: &str| {
        line.split_once(':').is_some_and(|it| it.0.trim_end().eq_ignore_ascii_case(name))
    };
    let mut new = value.map(|value| format!("{name}: {value}"));
    let mut is_inside = false;
    for line in std::mem::take(lines) {
        if line.starts_with('#') {
            lines.push(line);
            continue;
        }
        is_inside = is_it(&line) || is_inside && line.starts_with([' ', '\t']);
        lines.extend(if is_inside { new.take() } else { Some(line) });
    }
    lines.extend(new);
}

/// `text` holds the entries `old`, and is to hold `new`. That may take several stanzas, or leave
/// only its comments.
pub fn edited(text: &str, old: &[Entry], new: &[Entry]) -> String {
    let body = text.trim_matches('\n');
    let (lead, gap) = text.split_once(body).unwrap_or_default();
    let Some(old) = grouped(old).into_iter().next() else { return text.to_owned() };
    let old_fields = old.fields();
    let stanza = |(index, group): (usize, &Group<'_>)| {
        let lines = body.lines().skip_while(|line| index > 0 && line.starts_with('#'));
        let mut lines = Vec::from_iter(lines.map(String::from));
        let fields = group.fields();
        for (name, value) in fields.iter().filter(|field| !old_fields.contains(field)) {
            set(&mut lines, name, Some(value));
        }
        for (name, _) in old_fields.iter().filter(|(name, _)| fields.iter().all(|it| it.0 != *name))
        {
            set(&mut lines, name, None);
        }
        let comment = &group.model.comment;
        if *comment != old.model.comment && !lines.iter().any(|line| line.contains(comment)) {
            lines.insert(0, format!("# {comment}"));
        }
        lines.join("\n")
    };
    let mut stanzas = Vec::from_iter(grouped(new).iter().enumerate().map(stanza));
    if stanzas.is_empty() {
        stanzas.push(Vec::from_iter(body.lines().filter(|line| line.starts_with('#'))).join("\n"));
    }
    match stanzas.join("\n\n") {
        body if body.is_empty() => lead.to_owned(),
        body => format!("{lead}{body}{}", if gap.is_empty() { "\n" } else { gap }),
    }
}
