//! Compares the options that a state gives with those that the kernel shows.

use saltmarsh_host_modules::files::{Access, Owner};

use super::Mount;

/// Each flag that the kernel shows as it was given, with those that turn it off.
const FLAGS: [(&str, &[&str]); 8] = [
    ("ro", &["rw"]),
    ("noexec", &["exec"]),
    ("nosuid", &["suid"]),
    ("nodev", &["dev"]),
    ("noatime", &["atime", "relatime", "strictatime"]),
    ("nodiratime", &["diratime"]),
    ("nosymfollow", &["symfollow"]),
    ("sync", &["async"]),
];
/// The file systems that can be remounted, and that are writable unless `ro` is given.
const LOCAL: [&str; 6] = ["tmpfs", "ext2", "ext3", "ext4", "xfs", "btrfs"];
/// The options that a remount changes, and that the kernel shows as given or not at all.
const VERBATIM: [&str; 3] = ["errors", "commit", "huge"];
/// The options that the kernel does not show.
const UNSHOWN: [&str; 9] =
    ["defaults", "auto", "noauto", "nofail", "_netdev", "user", "users", "nouser", "loop"];
/// The kernel rounds a size up to whole pages, which are at most this large.
const MAX_PAGE: u64 = 64 * 1024;

/// A number with a suffix such as `k` or `G`.
fn amount(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let suffix = text[digits.len()..].to_lowercase();
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|it| *it == suffix)?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}

impl Mount {
    pub(super) fn value(&self, key: &str) -> Option<&str> {
        self.options.iter().rev().find_map(|it| it.strip_prefix(key)?.strip_prefix('='))
    }

    /// Whether a remount would bring `active` closer to these options. `memory` is the host's.
    pub(super) fn is_unmet_by(&self, active: &Self, memory: u64) -> bool {
        let is_unmet = |(flag, opposites): &(&str, &[&str])| {
            let last =
                self.options.iter().rfind(|it| it == flag || opposites.contains(&it.as_str()));
            let is_implied = *flag == "ro" && !self.is_bind() && LOCAL.contains(&&*active.kind);
            let is_own = *flag != "sync" || !self.is_bind();
            is_own
                && (last.is_some() || is_implied)
                && last.is_some_and(|it| it == flag) != active.has(flag)
        };
        let differs =
            |key: &&str| self.value(key).zip(active.value(key)).is_some_and(|(a, b)| a != b);
        FLAGS.iter().any(is_unmet)
            || !self.is_bind() && VERBATIM.iter().any(differs)
            || !self.is_bind() && active.kind == "tmpfs" && self.has_other_limits(active, memory)
    }

    /// A tmpfs shows no limit that is the default: half of the memory, in bytes and in pages.
    fn has_other_limits(&self, active: &Self, memory: u64) -> bool {
        let bytes = |text: &str| match text.strip_suffix('%') {
            Some(share) => Some((memory / 100).saturating_mul(share.parse().ok()?)),
            None => amount(text),
        };
        let (wanted, own) = (self.value("size"), active.value("size").unwrap_or("50%"));
        let is_share = wanted.is_some_and(|it| it.ends_with('%')) || own.ends_with('%');
        let slack = if is_share { MAX_PAGE.max(memory / 200) } else { MAX_PAGE };
        let has_other_size = wanted.and_then(bytes).zip(bytes(own)).is_some_and(|(wanted, own)| {
            let is_rounded = is_share || own > wanted && wanted % 4096 != 0;
            wanted != own
                && !(is_rounded && wanted.abs_diff(own) < slack)
                && own != wanted.next_multiple_of(MAX_PAGE)
        });
        let inodes = self.value("nr_inodes").and_then(amount);
        let own_inodes = active.value("nr_inodes").and_then(amount).unwrap_or(memory / 8192);
        has_other_size || inodes.is_some_and(|wanted| wanted != own_inodes)
    }

    /// Whether it has options that a remount may apply, and that cannot be compared.
    pub(super) fn has_more_than(&self, active: &Self) -> bool {
        let is_known = |option: &str| {
            UNSHOWN.contains(&option)
                || option.starts_with("x-")
                || FLAGS
                    .iter()
                    .any(|(flag, opposites)| option == *flag || opposites.contains(&option))
        };
        let is_disk = active.kind != "tmpfs" && LOCAL.contains(&&*active.kind);
        is_disk && !self.is_bind() && self.options.iter().any(|it| !is_known(it) && !active.has(it))
    }

    /// What a tmpfs lacks of `mode`, `uid` and `gid`. A remount ignores them, but they only
    /// describe its top folder.
    pub(super) fn access_unmet_by(&self, active: &Self) -> Access {
        let unmet = |key, radix, usual| {
            let number = |it: &Self| u32::from_str_radix(it.value(key)?, radix).ok();
            let is_tmpfs = active.kind == "tmpfs" && !self.is_bind();
            number(self).filter(|wanted| is_tmpfs && *wanted != number(active).unwrap_or(usual))
        };
        Access {
            user: unmet("uid", 10, 0).map(Owner::numeric),
            group: unmet("gid", 10, 0).map(Owner::numeric),
            mode: unmet("mode", 8, 0o1777),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_compared_as_the_kernel_reads_them() {
        let tmpfs = |options| Mount::parse(&format!("tmpfs /a tmpfs {options}")).unwrap();
        for (wanted, shown, is_unmet) in [
            ("size=8m", "rw,size=1024k", true),
            ("size=8M", "rw,size=8192k", false),
            ("size=5000", "rw,size=8k", false),
            ("size=50%", "rw", false),
            ("size=4g", "rw", false),
            ("size=25%", "rw", true),
            ("size=25%", "rw,size=2097152k", false),
            ("nr_inodes=1k", "rw,nr_inodes=1024", false),
            ("nr_inodes=1k", "rw", true),
            ("exec", "rw,noexec", true),
            ("noexec,exec", "rw", false),
            ("defaults", "ro", true),
            ("defaults", "rw,nosuid", false),
            ("bind", "ro", false),
        ] {
            assert_eq!(tmpfs(wanted).is_unmet_by(&tmpfs(shown), 8 << 30), is_unmet, "{wanted}");
        }
    }
}
