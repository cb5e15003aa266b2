//! What dnf's configuration says about its repositories.

use std::fs;

use saltmarsh_model::wildcard;

const MAIN: &str = "/etc/dnf/dnf.conf";
const FOLDERS: &str =
    "/etc/yum.repos.d /etc/yum/repos.d /etc/distro.repos.d /usr/share/dnf5/repos.d";
/// dnf 5 applies these last. Their sections are patterns.
const OVERRIDES: &str = "/usr/share/dnf5/repos.override.d /etc/dnf/repos.override.d";
const DEFAULT: i32 = 99;

/// `options`, which name every repository as `*`. dnf 5 refuses that if there are none.
pub(super) fn for_all(options: &'static [&'static str]) -> &'static [&'static str] {
    let is_repository = |line: &str| line.starts_with('[') && !line.starts_with("[main]");
    let exist = definitions().iter().any(|text| text.lines().map(str::trim).any(is_repository));
    if exist { options } else { &[] }
}

/// dnf's queries neither apply nor show `priority`. This has it for each pattern of ids, and a
/// later one wins.
#[derive(Default)]
pub(super) struct Priorities(Vec<(String, i32)>);

impl Priorities {
    pub fn read() -> Self {
        let texts = definitions().into_iter().chain(read_folders(OVERRIDES));
        Self(texts.flat_map(|text| Self::parse(&text).0).collect())
    }

    pub fn parse(text: &str) -> Self {
        let entry = |(id, number): (&str, &str)| Some((pattern(id), number.parse().ok()?));
        Self(settings(text, "priority").into_iter().filter_map(entry).collect())
    }

    /// The lowest number wins.
    pub fn of(&self, repository: &str) -> i32 {
        let found = self.0.iter().rfind(|(pattern, _)| wildcard::matches(pattern, repository));
        found.map_or(DEFAULT, |(_, priority)| *priority)
    }
}

/// The texts that may define repositories.
fn definitions() -> Vec<String> {
    let main = fs::read_to_string(MAIN).unwrap_or_default();
    let mut texts = read_folders(settings(&main, "reposdir").pop().map_or(FOLDERS, |it| it.1));
    texts.push(main);
    texts
}

fn read_folders(folders: &str) -> Vec<String> {
    let entries = folders.split([' ', ',']).filter_map(|it| fs::read_dir(it).ok()).flatten();
    let mut files = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    files.retain(|file| file.extension().is_some_and(|it| it == "repo"));
    files.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
    let texts = files.iter().filter_map(|file| fs::read(file).ok());
    texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
}

/// Each section that sets `key`, with the value.
fn settings<'a>(text: &'a str, key: &str) -> Vec<(&'a str, &'a str)> {
    let (mut section, mut found) = ("", Vec::new());
    for line in text.lines().map(str::trim) {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            section = name;
        } else if let Some((_, value)) = line.split_once('=').filter(|it| it.0.trim() == key) {
            found.push((section, value.split('#').next().unwrap_or_default().trim()));
        }
    }
    found
}

/// An id may hold variables, such as `$releasever`.
fn pattern(id: &str) -> String {
    let mut parts = id.split('$');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |pattern, part| {
        let rest = match part.split_once('}') {
            Some((_, rest)) => rest,
            None => part.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_'),
        };
        format!("{pattern}*{rest}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_repositorys_priority() {
        let text = "[own]\npriority = 1\n[plain]\n#priority=2\n[el$releasever-x]\npriority=5\n";
        let priorities = Priorities::parse(text);
        assert_eq!(["own", "plain", "el9-x", "el9-y"].map(|id| priorities.of(id)), [1, 99, 5, 99]);
    }
}
