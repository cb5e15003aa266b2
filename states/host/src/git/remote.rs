//! Asks a remote repository what a revision is.

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::Failure;

#[derive(Debug, PartialEq, Eq)]
pub struct Revision {
    /// The commit's hash, or the start of it if that is all that was asked for.
    pub commit: String,
    pub branch: Option<String>,
    pub tag: Option<String>,
}

impl Revision {
    pub fn look_up(url: &str, rev: &str, git: &Command, host: &Observer<'_>) -> Result<Self> {
        let listing = host.probe(&git.clone().args(["ls-remote", "--symref", "--", url]))?;
        if !listing.success() {
            return Err(Failure::missing(format!(
                "cannot read the remote: {}",
                listing.complaint()
            )));
        }
        Self::find(&listing.stdout_text(), rev)
            .ok_or_else(|| Failure::missing(format!("the remote has no branch or tag `{rev}`")))
    }

    fn find(listing: &str, rev: &str) -> Option<Self> {
        let rows = || listing.lines().filter_map(|line| line.split_once('\t'));
        let commit_of = |name: String| {
            let row = rows().find(|(value, other)| *other == name && !value.starts_with("ref:"));
            row.map(|(commit, _)| commit.to_owned())
        };
        if rev == "HEAD" {
            let head = rows().find(|(_, name)| *name == rev)?.0;
            let branch = head.strip_prefix("ref: refs/heads/").map(Into::into);
            return Some(Self { commit: commit_of(rev.into())?, branch, tag: None });
        }
        if let Some(commit) = commit_of(format!("refs/heads/{rev}")) {
            return Some(Self { commit, branch: Some(rev.into()), tag: None });
        }
        // An annotated tag has a second row, for the commit that it points to.
        let tagged = commit_of(format!("refs/tags/{rev}^{{}}"));
        if let Some(commit) = tagged.or_else(|| commit_of(format!("refs/tags/{rev}"))) {
            return Some(Self { commit, branch: None, tag: Some(rev.into()) });
        }
        let is_hash = rev.len() >= 4 && rev.chars().all(|c| c.is_ascii_hexdigit());
        is_hash.then(|| Self { commit: rev.to_lowercase(), branch: None, tag: None })
    }

    /// What to ask the remote for by name.
    pub fn name(&self) -> Option<&String> {
        self.branch.as_ref().or(self.tag.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_commit_behind_each_kind_of_name() {
        let listing = "ref: refs/heads/main\tHEAD\naaaa\tHEAD\naaaa\trefs/heads/main\n\
                       bbbb\trefs/tags/v1\ncccc\trefs/tags/v1^{}";
        let commit = |rev| Revision::find(listing, rev).map(|found| found.commit);
        assert_eq!(
            ["HEAD", "v1", "ABCD"].map(|rev| commit(rev).unwrap()),
            ["aaaa", "cccc", "abcd"]
        );
        assert_eq!(Revision::find(listing, "HEAD"), Revision::find(listing, "main"));
        assert_eq!(commit("v2"), None);
    }
}
