//! Ansible's connection variables.

use std::path::PathBuf;

use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::{Diagnostic, Location, Value};

use super::Variables;
use crate::inventory::Access;

/// ssh's flags that take a value, and the option that each stands for.
const FLAGS_WITH_VALUE: &[(&str, &str)] =
    &[("-o", ""), ("-J", "ProxyJump="), ("-i", "IdentityFile="), ("-l", "User="), ("-p", "Port=")];

const SWITCHES: &[(&str, &str)] = &[
    ("-4", "AddressFamily=inet"),
    ("-6", "AddressFamily=inet6"),
    ("-A", "ForwardAgent=yes"),
    ("-a", "ForwardAgent=no"),
    ("-C", "Compression=yes"),
    ("-q", "LogLevel=ERROR"),
];

/// Whether a variable says how to reach the host.
pub(super) fn is_read(name: &Value) -> bool {
    const NAMES: &str = "connection host user port timeout private_key_file args common_args \
        extra_args become become_user become_method become_pass become_password";
    let name = name.as_str().and_then(|name| name.strip_prefix("ansible_")).unwrap_or_default();
    NAMES.split(' ').any(|known| known == name.strip_prefix("ssh_").unwrap_or(name))
}

pub(super) fn from_variables(
    id: &str,
    location: &Location,
    variables: &Variables,
) -> Result<Access, Vec<Diagnostic>> {
    let mut reader = Reader { variables, problems: Vec::new() };
    let mut access = Access {
        local: reader.parse(&["ansible_connection"], is_local).unwrap_or(false),
        user: reader.get(&["ansible_ssh_user", "ansible_user"]),
        port: reader.get(&["ansible_ssh_port", "ansible_port"]),
        connect_timeout: reader.get(&["ansible_ssh_timeout", "ansible_timeout"]),
        sudo: reader.get(&["ansible_become"]).unwrap_or(false),
        sudo_user: reader.get(&["ansible_become_user"]),
        sudo_password: reader.get(&["ansible_become_pass", "ansible_become_password"]),
        ..Access::default()
    };
    let address: Option<String> = reader.get(&["ansible_ssh_host", "ansible_host"]);
    access.set_address(address.as_deref().unwrap_or(id));
    let key = reader.get::<PathBuf>(&["ansible_ssh_private_key_file", "ansible_private_key_file"]);
    if let Some(key) = key {
        access.set_identity_file(&key);
    }
    for name in ["ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"] {
        access.ssh_options.extend(reader.parse(&[name], ssh_options).unwrap_or_default());
    }
    reader.parse(&["ansible_become_method"], |method: String| match method.as_str() {
        "sudo" | "ansible.builtin.sudo" => Ok(()),
        _ => Err(format!("`{method}` is not supported; only `sudo` is")),
    });
    if let Err(cause) = access.check() {
        let problem = Diagnostic::error(format!("host {id:?}: {cause}"));
        reader.problems.push(problem.at(location.clone()));
    }
    if reader.problems.is_empty() { Ok(access) } else { Err(reader.problems) }
}

struct Reader<'a> {
    variables: &'a Variables,
    problems: Vec<Diagnostic>,
}

impl Reader<'_> {
    fn get<T: FromArgument>(&mut self, names: &[&str]) -> Option<T> {
        self.parse(names, Ok)
    }

    /// Reads the first of `names` that is set.
    fn parse<T: FromArgument, U>(
        &mut self,
        names: &[&str],
        convert: impl Fn(T) -> Result<U, String>,
    ) -> Option<U> {
        let set = |name: &&str| Some((name.to_string(), self.variables.get(&Value::from(*name))?));
        let (name, (value, at)) = names.iter().filter_map(set).find(|(_, it)| !it.0.is_null())?;
        let result = T::from_argument(value).and_then(convert);
        let problem = |cause| Diagnostic::error(format!("`{name}`: {cause}")).at(at.clone());
        result.map_err(|cause| self.problems.push(problem(cause))).ok()
    }
}

fn is_local(connection: String) -> Result<bool, String> {
    match connection.trim_start_matches("ansible.builtin.") {
        "local" => Ok(true),
        "ssh" | "smart" | "paramiko" | "paramiko_ssh" => Ok(false),
        _ => Err(format!("`{connection}` is not supported; only `ssh` and `local` are")),
    }
}

/// Turns arguments for `ssh` into values for `ssh -o`.
fn ssh_options(line: String) -> Result<Vec<String>, String> {
    let mut words = shlex::split(&line).ok_or("a quote is not closed")?.into_iter();
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        if let Some((_, option)) = SWITCHES.iter().find(|(switch, _)| *switch == word) {
            options.push((*option).to_owned());
            continue;
        }
        let (attached, option) = FLAGS_WITH_VALUE
            .iter()
            .find_map(|(flag, option)| Some((word.strip_prefix(flag)?, option)))
            .ok_or_else(|| {
                format!("`{word}` is not supported; use `-o Name=value` or --ssh-config")
            })?;
        let value = if attached.is_empty() { words.next() } else { Some(attached.to_owned()) };
        options
            .push(format!("{option}{}", value.ok_or_else(|| format!("`{word}` needs a value"))?));
    }
    Ok(options)
}
