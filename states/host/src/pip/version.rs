//! The order of Python's versions (PEP 440).

/// Compares as versions do. The local part after `+` does not count.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    epoch: u64,
    /// Without zeros at the end.
    release: Vec<u64>,
    pre: (Stage, u64),
    post: Option<u64>,
    /// The largest number if it is no development release.
    dev: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Development,
    Alpha,
    Beta,
    Candidate,
    Final,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.split('+').next()?.trim_start_matches('v').to_lowercase();
        let (epoch, text) = text.split_once('!').unwrap_or(("0", &text));
        let (numbers, mut rest) = leading(text, |c| c.is_ascii_digit() || c == '.');
        let mut release: Vec<u64> =
            numbers.split_terminator('.').map(|it| it.parse().ok()).collect::<Option<_>>()?;
        release.first()?;
        while release.pop_if(|number| *number == 0).is_some() {}
        let mut version = Self {
            epoch: epoch.parse().ok()?,
            release,
            pre: (Stage::Final, 0),
            post: None,
            dev: u64::MAX,
        };
        while !rest.is_empty() {
            let (word, after) =
                leading(rest.trim_start_matches(['.', '-', '_']), char::is_alphabetic);
            let (digits, after) = leading(after, |c| c.is_ascii_digit());
            let number = digits.parse().unwrap_or(0);
            match word {
                "a" | "alpha" => version.pre = (Stage::Alpha, number),
                "b" | "beta" => version.pre = (Stage::Beta, number),
                "c" | "rc" | "pre" | "preview" => version.pre = (Stage::Candidate, number),
                "post" | "rev" | "r" => version.post = Some(number),
                "" if !digits.is_empty() => version.post = Some(number),
                "dev" => version.dev = number,
                _ => return None,
            }
            rest = after;
        }
        if version.dev != u64::MAX && version.pre.0 == Stage::Final && version.post.is_none() {
            version.pre.0 = Stage::Development;
        }
        Some(version)
    }

    /// Whether its release begins with the numbers in `prefix`, such as `1.2`.
    pub fn starts_with(&self, prefix: &str) -> bool {
        let own = self.release.iter().copied().chain(std::iter::repeat(0));
        prefix.split('.').zip(own).all(|(wanted, own)| wanted.parse() == Ok(own))
    }
}

fn leading(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_as_pip_does() {
        let rising = [
            "1.0.dev1",
            "1.0a1.dev1",
            "1.0a1",
            "1.0rc2",
            "1.0",
            "1.0.post1",
            "1.2",
            "1.10",
            "1!0.1",
        ];
        assert!(rising.map(|it| Version::parse(it).unwrap()).is_sorted_by(|a, b| a < b));
        assert_eq!(Version::parse("1.0.0+local"), Version::parse("v1"));
        assert_eq!(Version::parse("1.0.?"), None);
    }
}
