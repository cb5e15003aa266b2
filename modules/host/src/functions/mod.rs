//! Salt's execution functions that need the host, for templates and guards.

mod accounts;
mod cmd;
mod etcd;
mod file;
mod find;
mod metadata;
mod network;
mod system;
mod x509;

use saltmarsh_model::arguments::Arguments;
use saltmarsh_model::{Failure, Map, Value};

use crate::{Observer, Result};

/// A name, the parameters that may be given by position, and the code.
/// A parameter written `*name` takes all remaining positions as a list.
struct Function(&'static str, &'static [&'static str], fn(&Map, &Observer<'_>) -> Result<Value>);

/// Wraps a function that takes a struct of arguments.
macro_rules! typed {
    ($body:path) => {
        |given, host| $body(Arguments::parse(given)?, host).map(Value::from)
    };
}

const COMMAND: &[&str] = &["cmd", "cwd", "stdin", "runas", "group", "shell"];
const PATH: &[&str] = &["path"];
const FOLLOWED_PATH: &[&str] = &["path", "follow_symlinks"];
const NAME: &[&str] = &["name"];
const ADDRESSES: &[&str] = &["interface", "include_loopback", "cidr", "type"];

const FUNCTIONS: &[Function] = &[
    Function("cmd.has_exec", &["cmd"], typed!(cmd::has_exec)),
    Function("cmd.retcode", COMMAND, typed!(cmd::retcode)),
    Function("cmd.run", COMMAND, typed!(cmd::run)),
    Function("cmd.run_all", COMMAND, typed!(cmd::run_all)),
    Function("cmd.run_stderr", COMMAND, typed!(cmd::run_stderr)),
    Function("cmd.run_stdout", COMMAND, typed!(cmd::run_stdout)),
    Function("cmd.shell", COMMAND, typed!(cmd::shell)),
    Function("cmd.which", &["cmd"], typed!(cmd::which)),
    Function("dig.A", &["host", "nameserver"], typed!(network::a_records)),
    Function("dig.AAAA", &["host", "nameserver"], typed!(network::aaaa_records)),
    Function("environ.get", &["key", "default"], typed!(system::environment_variable)),
    Function("etcd.data_owner", PATH, typed!(etcd::data_owner)),
    Function("file.check_hash", &["path", "file_hash"], typed!(file::check_hash)),
    Function("file.contains", &["path", "text"], typed!(file::contains)),
    Function("file.contains_regex", &["path", "regex", "lchar"], typed!(file::contains_regex)),
    Function("file.directory_exists", PATH, typed!(file::directory_exists)),
    Function("file.file_exists", PATH, typed!(file::file_exists)),
    Function("file.find", PATH, typed!(find::find)),
    Function("file.get_group", FOLLOWED_PATH, typed!(metadata::get_group)),
    Function("file.get_hash", &["path", "form"], typed!(file::get_hash)),
    Function("file.get_mode", FOLLOWED_PATH, typed!(metadata::get_mode)),
    Function("file.get_user", FOLLOWED_PATH, typed!(metadata::get_user)),
    Function("file.is_link", PATH, typed!(file::is_link)),
    Function("file.read", &["path", "binary"], typed!(file::read)),
    Function("file.readdir", PATH, typed!(file::readdir)),
    Function("file.readlink", &["path", "canonicalize"], typed!(file::readlink)),
    Function("file.search", &["path", "pattern", "flags"], typed!(file::search)),
    Function("file.stats", &["path", "hash_type", "follow_symlinks"], typed!(metadata::stats)),
    Function("group.info", NAME, typed!(accounts::group_info)),
    Function("hashutil.base64_encodefile", &["fname"], typed!(file::base64_encodefile)),
    Function("mount.swaps", &[], typed!(system::swaps)),
    Function("network.connect", &["host", "port"], typed!(network::connect)),
    Function("network.get_hostname", &[], typed!(system::hostname)),
    Function("network.interface_ip", &["iface"], typed!(network::interface_ip)),
    Function("network.interfaces", &[], typed!(network::interfaces)),
    Function("network.ip_addrs", ADDRESSES, typed!(network::ip_addrs)),
    Function("network.ip_addrs6", ADDRESSES, typed!(network::ip_addrs6)),
    Function("network.ipaddrs", ADDRESSES, typed!(network::ip_addrs)),
    Function("network.ipaddrs6", ADDRESSES, typed!(network::ip_addrs6)),
    Function("network.main_address", &[], typed!(network::main_address)),
    Function("pkg.list_pkgs", &["versions_as_list"], typed!(system::list_packages)),
    Function("pkg.version", &["*names"], typed!(system::package_versions)),
    Function("service.available", NAME, typed!(system::service_available)),
    Function("service.enabled", NAME, typed!(system::service_enabled)),
    Function("service.status", NAME, typed!(system::service_status)),
    Function("test.ping", &[], typed!(system::ping)),
    Function("user.info", NAME, typed!(accounts::user_info)),
    Function("user.list_groups", NAME, typed!(accounts::list_groups)),
    Function("user.primary_group", NAME, typed!(accounts::primary_group)),
    Function("x509.describe_key", PATH, typed!(x509::describe_key)),
    Function("x509.sign", &["path", "message"], typed!(x509::sign)),
];

saltmarsh_model::arguments! {
    struct Named {
        name: String,
    }
}

/// The arguments of a function that takes none.
struct Nothing;

impl Arguments for Nothing {
    const DOC: &'static str = "";

    fn read(_: &saltmarsh_model::arguments::Reader<'_>) -> Option<Self> {
        Some(Self)
    }

    fn describe(_: &mut Vec<saltmarsh_model::arguments::Parameter>) {}
}

/// A call that a state makes.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Call {
    /// What its result is reported as.
    pub label: String,
    pub function: String,
    pub arguments: Vec<Value>,
    pub keywords: Map,
}

pub fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|Function(name, ..)| *name)
}

pub fn exists(function: &str) -> bool {
    names().any(|name| name == function)
}

pub fn call(
    function: &str,
    arguments: &[Value],
    keywords: &Map,
    host: &Observer<'_>,
) -> Result<Value> {
    let Function(_, positions, body) = (FUNCTIONS.iter().find(|it| it.0 == function))
        .ok_or_else(|| Failure::new(format!("there is no function `{function}`")))?;
    body(&bind(positions, arguments, keywords)?, host)
}

/// Gives every argument its name.
pub fn bind(positions: &[&str], arguments: &[Value], keywords: &Map) -> Result<Map> {
    let mut given = keywords.clone();
    let mut arguments = arguments.iter().cloned().peekable();
    for position in positions {
        let (name, value) = match position.strip_prefix('*') {
            Some(name) => (name, arguments.peek().is_some().then(|| arguments.by_ref().collect())),
            None => (*position, arguments.next()),
        };
        if value.is_some_and(|value| given.insert(name.into(), value).is_some()) {
            return Err(Failure::new(format!("argument `{name}` is given twice")));
        }
    }
    if arguments.next().is_some() {
        let most = positions.len();
        return Err(Failure::new(format!("at most {most} arguments can be given by position")));
    }
    Ok(given)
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
