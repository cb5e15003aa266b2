//! Where the C library looks for accounts and hosts.

/// The words that /etc/nsswitch.conf has for `table`; none if it does not say.
pub(crate) fn sources(table: &str) -> Vec<String> {
    sources_in(&std::fs::read_to_string("/etc/nsswitch.conf").unwrap_or_default(), table)
}

fn sources_in(switch: &str, table: &str) -> Vec<String> {
    (switch.lines())
        .filter_map(|line| line.split('#').next()?.split_once(':'))
        .filter(|(name, _)| name.trim() == table)
        .flat_map(|(_, sources)| sources.split_whitespace().map(Into::into))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_one_tables_sources_without_comments() {
        let switch =
            "#passwd: nis\n passwd :\tfiles sss # or ldap\npasswd_compat: nis\ngroup:files";
        assert_eq!(sources_in(switch, "passwd"), ["files", "sss"]);
        assert_eq!(sources_in(switch, "group"), ["files"]);
        assert_eq!(sources_in(switch, "hosts"), [""; 0]);
    }
}
