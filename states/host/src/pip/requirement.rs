//! Requirements such as `django>=4,<5`.

use super::Packages;
use super::version::Version;

/// The longer spellings come first.
const OPERATORS: [&str; 8] = ["===", "==", "~=", "!=", "<=", ">=", "<", ">"];

pub struct Requirement<'a> {
    pub name: String,
    clauses: Vec<(&'static str, &'a str)>,
}

impl<'a> Requirement<'a> {
    /// `None` for what only pip can judge: a path, a URL, an option, extras or a condition.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.split(" --hash").next()?;
        let in_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let (name, rest) = text.split_at(text.find(|c| !in_name(c)).unwrap_or(text.len()));
        let clause = |clause: &'a str| {
            let split = |sign| Some((sign, clause.trim().strip_prefix(sign)?.trim()));
            let (sign, version) = OPERATORS.into_iter().find_map(split)?;
            Version::parse(version.trim_end_matches(".*")).map(|_| (sign, version))
        };
        let clauses = rest.trim().split_terminator(',').map(clause).collect::<Option<_>>()?;
        let is_file = [".whl", ".tar.gz", ".zip"].iter().any(|end| name.ends_with(end));
        (name.starts_with(char::is_alphanumeric) && !is_file)
            .then(|| Self { name: canonical(name), clauses })
    }

    pub fn is_met_in(&self, packages: &Packages) -> bool {
        packages.get(&self.name).is_some_and(|version| self.admits(version))
    }

    pub fn admits(&self, text: &str) -> bool {
        self.clauses.iter().all(|&(sign, wanted)| {
            let Some(own) = Version::parse(text) else { return text == wanted };
            if let Some(prefix) = wanted.strip_suffix(".*") {
                return own.starts_with(prefix) == (sign != "!=");
            }
            let order = Some(own.clone()).cmp(&Version::parse(wanted));
            match sign {
                "!=" => order.is_ne(),
                "<" => order.is_lt(),
                "<=" => order.is_le(),
                ">" => order.is_gt(),
                ">=" => order.is_ge(),
                "~=" => {
                    order.is_ge() && wanted.rsplit_once('.').is_some_and(|it| own.starts_with(it.0))
                }
                _ => order.is_eq(),
            }
        })
    }
}

/// The same for all spellings of a package's name.
pub fn canonical(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn judges_plain_requirements_and_no_others() {
        let packages = Packages::from([("zope-event".into(), "4.5.0".into())]);
        let is_met = |text| Requirement::parse(text).map(|it| it.is_met_in(&packages));
        for met in [
            "Zope.Event",
            "zope_event >= 4, <4.10",
            "zope-event==4.5",
            "zope-event~=4.1",
            "zope-event==4.*",
        ] {
            assert_eq!(is_met(met), Some(true), "{met}");
        }
        for unmet in ["other", "zope-event~=4.1.0", "zope-event!=4.5.*"] {
            assert_eq!(is_met(unmet), Some(false), "{unmet}");
        }
        for opaque in ["a[b]", "./a", "-r b", "git+https://a/b", "a==1; os_name=='nt'", "a-1.whl"] {
            assert_eq!(is_met(opaque), None, "{opaque}");
        }
    }
}
