//! One source of apt's, in either of its two forms.

/// The options whose deb822 field is not just their name.
const FIELDS: [(&str, &str); 6] = [
    ("arch", "Architectures"),
    ("lang", "Languages"),
    ("target", "Targets"),
    ("signed-by", "Signed-By"),
    ("trusted", "Trusted"),
    ("pdiffs", "PDiffs"),
];
/// The options that hold lists: with commas in a line, and with spaces in a stanza.
const LISTS: [&str; 3] = ["arch", "lang", "target"];
/// What apt reads as false.
const OFF: [&str; 6] = ["no", "false", "off", "0", "disable", "without"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub enabled: bool,
    /// `deb` or `deb-src`.
    pub kind: String,
    /// As a line has them.
    pub options: Vec<(String, String)>,
    pub uri: String,
    pub suite: String,
    pub components: Vec<String>,
    pub comment: String,
}

impl Entry {
    pub fn from_line(line: &str) -> Option<Self> {
        let enabled = !line.trim_start().starts_with('#');
        let line = line.trim_start_matches(['#', ' ', '\t']);
        let (line, comment) = line.split_once('#').unwrap_or((line, ""));
        let (kind, rest) = line.split_once(char::is_whitespace)?;
        let (options, rest) = match rest.trim_start().strip_prefix('[') {
            Some(rest) => rest.split_once(']')?,
            None => ("", rest),
        };
        let option =
            |text: &str| text.split_once('=').map(|(name, value)| (name.into(), value.into()));
        let mut words = rest.split_whitespace().map(String::from);
        let entry = Self {
            enabled,
            kind: kind.into(),
            options: options.split_whitespace().map(option).collect::<Option<_>>()?,
            uri: words.next().filter(|uri| uri.contains(':'))?,
            suite: words.next()?,
            components: words.collect(),
            comment: comment.trim().into(),
        };
        let is_flat = entry.suite.ends_with('/');
        (["deb", "deb-src"].contains(&kind) && is_flat == entry.components.is_empty())
            .then_some(entry)
    }

    /// A stanza stands for every combination of its types, URIs and suites.
    pub fn from_stanza(stanza: &str) -> Vec<Self> {
        let mut fields: Vec<(String, String)> = Vec::new();
        for line in stanza.lines().filter(|line| !line.starts_with('#')) {
            match (fields.last_mut(), line.split_once(':')) {
                (Some((_, value)), _) if line.starts_with([' ', '\t']) => {
                    value.extend(["\n", line])
                }
                (_, Some((name, value))) => {
                    fields.push((name.trim_end().into(), value.trim().into()))
                }
                _ => {}
            }
        }
        let mut take = |name: &str| -> Vec<String> {
            let found = fields.extract_if(.., |(own, _)| own.eq_ignore_ascii_case(name));
            found
                .flat_map(|(_, value)| Vec::from_iter(value.split_whitespace().map(String::from)))
                .collect()
        };
        let [kinds, uris, suites, components, enabled] =
            ["Types", "URIs", "Suites", "Components", "Enabled"].map(&mut take);
        let option = |(field, value): (String, String)| {
            let known = FIELDS.iter().find(|(_, known)| known.eq_ignore_ascii_case(&field));
            let name = known.map_or(field, |(name, _)| (*name).to_owned());
            let is_list = LISTS.contains(&name.as_str());
            (name, if is_list { Vec::from_iter(value.split_whitespace()).join(",") } else { value })
        };
        let comments =
            Vec::from_iter(stanza.lines().filter_map(|it| Some(it.strip_prefix('#')?.trim())));
        let shared = Self {
            enabled: !enabled.iter().any(|word| OFF.contains(&word.to_lowercase().as_str())),
            options: fields.into_iter().map(option).collect(),
            components,
            comment: comments.join(" "),
            ..Self::default()
        };
        let mut entries = Vec::new();
        for (kind, uri) in kinds.iter().flat_map(|kind| uris.iter().map(move |uri| (kind, uri))) {
            let entry = Self { kind: kind.clone(), uri: uri.clone(), ..shared.clone() };
            entries
                .extend(suites.iter().map(|suite| Self { suite: suite.clone(), ..entry.clone() }));
        }
        entries
    }

    pub fn line(&self) -> String {
        let options =
            Vec::from_iter(self.options.iter().map(|(name, value)| format!("{name}={value}")));
        let words = [
            (!self.enabled).then(|| "#".into()),
            Some(self.kind.clone()),
            (!options.is_empty()).then(|| format!("[{}]", options.join(" "))),
            Some(format!("{} {}", self.uri, self.suite)),
            (!self.components.is_empty()).then(|| self.components.join(" ")),
            (!self.comment.is_empty()).then(|| format!("# {}", self.comment)),
        ];
        Vec::from_iter(words.into_iter().flatten()).join(" ") + "\n"
    }

    /// As a stanza has them.
    pub fn fields(&self) -> Vec<(String, String)> {
        let Self { kind, uri, suite, components, .. } = self.clone();
        let mut fields = vec![("Types", kind), ("URIs", uri), ("Suites", suite)];
        fields.extend((!components.is_empty()).then(|| ("Components", components.join(" "))));
        for (name, value) in &self.options {
            let field =
                FIELDS.iter().find(|(known, _)| known == name).map_or(name.as_str(), |it| it.1);
            let is_list = LISTS.contains(&name.as_str());
            fields.push((field, if is_list { value.replace(',', " ") } else { value.clone() }));
        }
        fields.extend((!self.enabled).then(|| ("Enabled", "no".into())));
        fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    pub fn stanza(&self) -> String {
        let comment = (!self.comment.is_empty()).then(|| format!("# {}\n", self.comment));
        let fields = self.fields().into_iter().map(|(name, value)| format!("{name}: {value}\n"));
        comment.into_iter().chain(fields).collect()
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|it| it.1.as_str())
    }

    pub fn set_option(&mut self, name: &str, value: String) {
        match self.options.iter_mut().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
            Some((_, own)) => *own = value,
            None => self.options.push((name.into(), value)),
        }
    }

    /// Whether apt would complain of the two as duplicates, were both enabled.
    pub fn overlaps(&self, other: &Self) -> bool {
        let shares_component = self.components.iter().any(|it| other.components.contains(it));
        (&self.kind, &self.suite) == (&other.kind, &other.suite)
            && self.uri.trim_end_matches('/') == other.uri.trim_end_matches('/')
            && (shares_component || self.components.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_two_forms_say_the_same() {
        let line =
            "# deb [arch=amd64,arm64 signed-by=/k.gpg] http://a/ stable main contrib # why\n";
        let entry = Entry::from_line(line).unwrap();
        assert_eq!(entry.line(), line);
        assert!(entry.stanza().contains("Architectures: amd64 arm64\n"));
        assert_eq!(Entry::from_stanza(&entry.stanza()), [entry]);
        assert_eq!(Entry::from_line("# deb lines go here"), None);
        assert_eq!(Entry::from_line("deb http://a stable"), None);
    }
}
