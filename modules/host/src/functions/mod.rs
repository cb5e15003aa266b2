//! Salt's execution functions that need the host, for templates and guards.

mod accounts;
mod cmd;
mod declare;
mod etcd;
mod etcd_disk;
mod file;
mod find;
mod metadata;
mod mine;
mod network;
mod system;
mod transfer;
mod x509;

use saltmarsh_model::execution::Declaration;
use saltmarsh_model::{Failure, Map, Value};

use self::declare::Function;
pub use self::declare::bind;
use crate::{Observer, Result};

macro_rules! gather {
    ($($module:ident),+) => {
        const TABLES: &[&[Function]] = &[$($module::FUNCTIONS),+];

        /// The docs and stand-ins, for the controller.
        pub fn declarations() -> Vec<Declaration> {
            [$($module::declarations()),+].concat()
        }
    };
}

gather!(
    accounts, cmd, etcd, etcd_disk, file, find, metadata, mine, network, system, transfer, x509
);

/// A call that a state makes.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Call {
    /// What its result is reported as.
    pub label: String,
    pub function: String,
    pub arguments: Vec<Value>,
    pub keywords: Map,
}

fn all() -> impl Iterator<Item = &'static Function> {
    TABLES.iter().copied().flatten()
}

pub fn names() -> impl Iterator<Item = &'static str> {
    let mut names: Vec<_> = all().map(|function| function.name).collect();
    names.sort_unstable();
    names.into_iter()
}

pub fn exists(function: &str) -> bool {
    all().any(|it| it.name == function)
}

pub fn call(
    function: &str,
    arguments: &[Value],
    keywords: &Map,
    host: &Observer<'_>,
) -> Result<Value> {
    let Function { positions, body, .. } = (all().find(|it| it.name == function))
        .ok_or_else(|| Failure::new(format!("there is no function `{function}`")))?;
    body(&bind(positions, arguments, keywords)?, host)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{Attempt, Host};

    #[test]
    fn arguments_that_do_not_fit_are_named() {
        let (host, attempt) = (Host::default(), Attempt::unsupervised(Duration::from_secs(60)));
        let with = |name| Map::new().with(name, "x");
        let table: [(_, &[Value], _, _); 6] = [
            ("file.read", &[], Map::new(), "`path` is required"),
            ("file.read", &["a".into()], with("path"), "`path` is given twice"),
            ("file.read", &["a".into()], with("binray"), "did you mean `binary`?"),
            ("file.find", &["/".into()], with("delete"), "`delete` is not supported"),
            ("dig.A", &["a".into(), "b".into()], Map::new(), "`nameserver` is not supported"),
            ("test.ping", &[1.into()], Map::new(), "at most 0 arguments"),
        ];
        for (function, arguments, keywords, words) in table {
            let failure =
                call(function, arguments, &keywords, &host.observer(&attempt)).unwrap_err();
            assert!(failure.message.contains(words), "{function}: {failure}");
        }
    }
}
