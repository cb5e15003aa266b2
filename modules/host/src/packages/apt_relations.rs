//! Why the packages of a transaction are in it, as far as their control fields tell.

use std::collections::{BTreeMap, BTreeSet};

use super::apt_commands::query;
use super::{Inventory, debian_version};
use crate::{Observer, Result};

/// For each package, the others that it may bring into the transaction, and whether it must.
#[derive(Debug, Default)]
pub(super) struct Relations(BTreeMap<String, Vec<(String, bool)>>);

/// One alternative of a field such as `Depends`: `libc6:any (>= 2.34)`.
struct Alternative<'a> {
    name: &'a str,
    /// An operator and a version.
    bound: Option<(&'a str, &'a str)>,
}

impl Relations {
    /// `coming` has the new version of each package that the transaction changes.
    pub fn ask(coming: &BTreeMap<String, String>, host: &Observer<'_>) -> Result<Self> {
        let versions = coming.iter().map(|(name, version)| format!("{name}={version}"));
        let records = host.ask(&query("apt-cache").args(["show", "--"]).args(versions))?;
        Ok(Self::parse(&records, &*host.packages()?))
    }

    fn parse(records: &str, installed: &Inventory) -> Self {
        let records = Vec::from_iter(records.split("\n\n"));
        let mut providers = BTreeMap::<&str, BTreeSet<&str>>::new();
        for record in &records {
            let name = field(record, "Package");
            let provided =
                field(record, "Provides").split(',').map(|it| Alternative::parse(it).name);
            for provided in provided.chain([name]).filter(|it| !it.is_empty()) {
                providers.entry(provided).or_default().insert(name);
            }
        }
        let mut relations = Self::default();
        for record in &records {
            let name = field(record, "Package");
            let fields = [("Pre-Depends", true), ("Depends", true), ("Recommends", false)];
            for (key, is_strict) in fields {
                for need in field(record, key).split(',') {
                    let choice = Vec::from_iter(need.split('|').map(Alternative::parse));
                    if choice.iter().any(|it| it.is_met(installed)) {
                        continue;
                    }
                    for one in &choice {
                        for &other in providers.get(one.name).into_iter().flatten() {
                            let must = is_strict && choice.len() == 1 && other == one.name;
                            relations.add(name, other, must);
                            // Two that are tied to one version are upgraded together.
                            let is_tied = one.bound.is_some_and(|(operator, _)| operator == "=");
                            if is_tied
                                && [name, other].iter().all(|it| installed.installed(it).is_some())
                            {
                                relations.add(other, name, false);
                            }
                        }
                    }
                }
            }
        }
        relations
    }

    fn add(&mut self, from: &str, to: &str, must: bool) {
        self.0.entry(from.to_owned()).or_default().push((to.to_owned(), must));
    }

    /// `names`, and all that they may bring. With `surely`, only what they must bring.
    pub fn reach<'a>(&'a self, names: &[&'a str], surely: bool) -> BTreeSet<&'a str> {
        let (mut reached, mut open) = (BTreeSet::new(), names.to_vec());
        while let Some(name) = open.pop() {
            if reached.insert(name) {
                let next = self.0.get(name).into_iter().flatten();
                open.extend(next.filter(|(_, must)| *must || !surely).map(|(it, _)| it.as_str()));
            }
        }
        reached
    }
}

fn field<'a>(record: &'a str, name: &str) -> &'a str {
    let value = |line: &'a str| line.strip_prefix(name)?.strip_prefix(':');
    record.lines().find_map(value).unwrap_or_default().trim()
}

impl<'a> Alternative<'a> {
    fn parse(text: &'a str) -> Self {
        let (name, bound) = text.split_once('(').unwrap_or((text, ""));
        let bound = bound.trim().trim_end_matches(')');
        let bound = bound.find(|c| !"<=>".contains(c)).map(|at| bound.split_at(at));
        Self {
            name: name.split(':').next().unwrap_or_default().trim(),
            bound: bound.map(|(operator, version)| (operator, version.trim())),
        }
    }

    fn is_met(&self, installed: &Inventory) -> bool {
        let own = installed.installed(self.name);
        let Some((operator, version)) = self.bound else {
            return own.is_some() || installed.provides(self.name);
        };
        own.is_some_and(|own| {
            let order = debian_version::compare(&own.version, version);
            match operator {
                "<<" => order.is_lt(),
                "<=" => order.is_le(),
                ">=" => order.is_ge(),
                ">>" => order.is_gt(),
                _ => order.is_eq(),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packages::Package;

    #[test]
    fn only_needs_that_are_not_met_bring_a_package() {
        let old = || Package { version: "1".into(), installed: true, ..Package::default() };
        let installed = Inventory(["libc", "ssl", "tool"].map(|it| (it.to_owned(), old())).into());
        let relations = Relations::parse(
            "Package: app\nDepends: libc (>= 1), lib:any, mail | smtp\nRecommends: doc\n\n\
             Package: lib\nPre-Depends: ssl (>>1)\n\nPackage: exim\nProvides: smtp (= 1)\n\n\
             Package: doc\n\nPackage: libc\n\nPackage: ssl\n\nPackage: tool\nDepends: ssl (= 2)",
            &installed,
        );
        let reach = |surely| Vec::from_iter(relations.reach(&["app"], surely));
        assert_eq!(reach(true), ["app", "lib", "ssl"]);
        assert_eq!(reach(false), ["app", "doc", "exim", "lib", "ssl", "tool"]);
    }
}
