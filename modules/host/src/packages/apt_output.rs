//! Reads what apt prints.

use std::collections::BTreeSet;

use super::{Consequence, Offer, Offers};

/// The addresses of the repositories whose lists `apt-get update` did not renew.
pub(super) fn failed_repositories(errors: &str) -> Vec<String> {
    let signs = [
        "W: Failed to fetch",
        "E: Failed to fetch",
        "E: The repository",
        "E: Repository",
        "E: Release file",
        "W: An error occurred during the signature verification",
    ];
    let lines = errors.lines().filter(|line| signs.iter().any(|sign| line.starts_with(sign)));
    let address = |line: &str| {
        let url = line.split([' ', '\'']).find(|word| word.contains(":/"))?;
        let folder = url.split("/dists/").next()?.split("/./").next()?;
        Some(folder.trim_end_matches("InRelease").trim_end_matches('/').to_owned())
    };
    Vec::from_iter(BTreeSet::from_iter(lines.filter_map(address)))
}

/// Reads lines such as `Inst name [old] (new origin [arch])` and `Remv name [old]`.
pub(super) fn parse_simulation(steps: &str) -> Vec<Consequence> {
    let consequence = |line: &str| {
        let mut words = line.split(' ');
        let (verb, name) = (words.next()?, words.next()?.to_owned());
        let version = words.find_map(|word| word.strip_prefix('(')).map(str::to_owned);
        match verb {
            "Inst" => Some(Consequence { name, version: Some(version?) }),
            "Remv" | "Purg" => Some(Consequence { name, version: None }),
            _ => None,
        }
    };
    steps.lines().filter_map(consequence).collect()
}

pub(super) fn parse_policy(text: &str) -> Offers {
    let mut offers: Vec<(String, Offer)> = Vec::new();
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
            offers.push((name.to_owned(), Offer::default()));
        }
        let Some((_, offer)) = offers.last_mut() else { continue };
        if let Some(candidate) = line.strip_prefix("  Candidate: ").filter(|it| *it != "(none)") {
            offer.candidate = Some(candidate.to_owned());
        }
        // The places that have a version are indented further than the version.
        let row = line.strip_prefix(" *** ").or(line.strip_prefix("     "));
        let version = row.and_then(|row| row.split(' ').next()).filter(|it| !it.is_empty());
        // dpkg's record also lists a version of which only the configuration is left.
        let is_remnant = !line.starts_with(" *** ")
            && lines.peek().is_some_and(|place| place.ends_with(super::dpkg::STATUS));
        offer.versions.extend(version.filter(|_| !is_remnant).map(str::to_owned));
    }
    Offers::from_iter(offers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_repositories_that_were_not_renewed() {
        let errors = "W: Failed to fetch http://a:9/./InRelease  Could not connect to a:9\n\
            W: Failed to fetch http://b/debian/dists/x/InRelease  Temporary failure\n\
            E: The repository 'http://b/debian y Release' does not have a Release file.\n\
            W: http://c/dists/x/InRelease: Key is stored in legacy trusted.gpg keyring\n\
            W: Some index files failed to download.";
        assert_eq!(failed_repositories(errors), ["http://a:9", "http://b/debian"]);
    }

    #[test]
    fn reads_candidates_versions_and_virtual_packages() {
        let offers = parse_policy(
            "hello:\n  Installed: 1.0\n  Candidate: 1:1.1\n  Version table:\n     1:1.1 500\n        \
             500 file:/repo ./ Packages\n *** 1.0 100\n        100 /var/lib/dpkg/status\n\
             awk:\n  Installed: (none)\n  Candidate: (none)\n  Version table:\n",
        );
        assert_eq!(offers["hello"].candidate.as_deref(), Some("1:1.1"));
        assert_eq!(offers["hello"].versions, ["1:1.1", "1.0"]);
        assert_eq!(offers["awk"], Offer::default());
    }
}
