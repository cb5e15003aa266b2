//! Reads the table in which dnf 4 and dnf 5 show a transaction.

use super::{Consequence, rpm};

pub(super) fn parse(output: &str) -> Vec<Consequence> {
    let mut found: Vec<Consequence> = Vec::new();
    for (entry, _) in rows(output) {
        // dnf 5 also lists the old version of an upgraded package as replaced.
        if found.iter().all(|earlier| earlier.name != entry.name) {
            found.push(entry);
        }
    }
    found
}

/// The name and the version of each package that is removed.
pub(super) fn removals(output: &str) -> Vec<(String, String)> {
    let removed = rows(output).into_iter().filter(|(entry, _)| entry.version.is_none());
    removed.map(|(entry, version)| (entry.name, version)).collect()
}

/// Each with the version that it shows.
fn rows(output: &str) -> Vec<(Consequence, String)> {
    let mut found = Vec::new();
    let (mut removes, mut row) = (None, Vec::new());
    for line in output.lines() {
        if !line.starts_with(' ') {
            let adds = ["Installing", "Upgrading", "Downgrading", "Reinstalling"];
            removes = match line.split([' ', ':']).next().unwrap_or_default() {
                "Removing" => Some(true),
                heading => adds.contains(&heading).then_some(false),
            };
            continue;
        }
        let Some(removes) = removes else { continue };
        // A row that is too wide goes on in lines that are indented further.
        if !line.starts_with("  ") || line.trim_start().starts_with("replacing ") {
            row.clear();
        }
        let was_whole = entry(&row, removes).is_some();
        row.extend(line.split_whitespace());
        found.extend(entry(&row, removes).filter(|_| !was_whole));
    }
    found
}

fn entry(row: &[&str], removes: bool) -> Option<(Consequence, String)> {
    let (name, architecture, version, removes) = match *row {
        ["replacing", name, architecture, version, _, ..] => (name, architecture, version, true),
        ["replacing", qualified, version] => {
            let (name, architecture) = qualified.rsplit_once('.')?;
            (name, architecture, version, true)
        }
        ["replacing", ..] => return None,
        [name, architecture, version, ..] => (name, architecture, version, removes),
        _ => return None,
    };
    let (name, version) = (rpm::qualified_name(name, architecture), rpm::plain_version(version));
    Some((Consequence { name, version: (!removes).then(|| version.into()) }, version.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(output: &str) -> Vec<String> {
        let show =
            |it: Consequence| format!("{} {}", it.name, it.version.as_deref().unwrap_or("-"));
        parse(output).into_iter().map(show).collect()
    }

    #[test]
    fn reads_the_tables_of_both_versions() {
        let four = "Dependencies resolved.\n====\n Package Arch Version Repository Size\n====\n\
            Installing:\n new noarch 2-1 lab 6 k\n     replacing  old.noarch 1-1\n\
            Installing dependencies:\n a-name-that-fills-the-line\n          x86_64 1:3-1 lab 6 k\n\
            Removing dependent packages:\n shop noarch 1-1 @lab 0\n\nTransaction Summary\n====\n";
        assert_eq!(
            listed(four),
            ["new 2-1", "old -", "a-name-that-fills-the-line 1:3-1", "shop -"]
        );
        let five = "Package Arch Version Repository Size\nUpgrading:\n lib noarch 0:2-1 lab 0.0 B\n   \
            replacing lib noarch 0:1-1 lab 0.0 B\n   replacing old noarch 0:1-1 lab 0.0 B\n\n\
            Transaction Summary:\n Upgrading: 1 package\n";
        assert_eq!(listed(five), ["lib 2-1", "old -"]);
    }
}
