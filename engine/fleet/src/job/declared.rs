//! Acts on what the types of a state's arguments declare: secrets, and what guards inherit.

use saltmarsh_model::arguments::{Arguments, FromArgument, Mark, Marked};
use saltmarsh_model::options::GuardOptions;
use saltmarsh_model::{Map, Value, url};
use saltmarsh_secrets::Secrets;

use crate::functions::Function;

/// A shorter password is a placeholder, such as `*` or `!!` in the shadow file.
const MIN_SECRET: usize = 4;

pub struct Declared(Vec<Marked>);

impl Declared {
    /// An unknown function counts as an extension, since its fault quotes the state too.
    pub fn of(name: &str, function: Option<Function>, arguments: &Map) -> Self {
        Self(match function {
            Some(Function::Network(_)) => saltmarsh_network_states::marks(name, arguments),
            _ => saltmarsh_host_states::marks(name, arguments),
        })
    }

    /// Tells the redactor of passwords and credentials, as results quote states as written.
    pub fn hide(&self, arguments: &Map, secrets: &Secrets) {
        for value in self.values(Mark::Url, arguments) {
            each_text(value, &mut |text| url::all_credentials(text).for_each(|it| secrets.add(it)));
        }
        for value in self.values(Mark::Secret, arguments) {
            if let Ok(secret) = String::from_argument(value)
                && secret.len() >= MIN_SECRET
            {
                secrets.add(&secret);
            }
        }
    }

    /// Whether a plain hash of the state would allow guesses at something that it hides.
    pub fn is_sensitive(&self, arguments: &Map) -> bool {
        let is_off = |value| bool::from_argument(value) == Ok(false);
        self.values(Mark::Secret, arguments).next().is_some()
            || self.values(Mark::ShowChanges, arguments).any(is_off)
    }

    /// Removes the arguments that would otherwise be taken for common options.
    pub fn take_own(&self, arguments: &mut Map) -> Map {
        let taken = |it: &Marked| Some((it.spelling, arguments.take(it.spelling)?));
        self.with(Mark::Own).filter_map(taken).collect()
    }

    /// Copies what the function shares with its guards, and moves what only they use.
    pub fn guard_context(&self, arguments: &mut Map, function: Function) -> Map {
        let copy = |name, it: &Marked| Some((name, arguments.field(it.spelling)?.clone()));
        let mut shared: Map = (self.with(Mark::Inherited).filter_map(|it| copy(it.name, it)))
            .chain(self.with(Mark::RunAs).filter_map(|it| copy(GuardOptions::USER, it)))
            .collect();
        // A plan hashes the context, so its order must not depend on the function.
        let mut context = Map::new();
        for Marked { name, .. } in GuardOptions::marks(arguments) {
            let is_the_functions = self.is_given_as(name) || function.declares(name);
            let value = match is_the_functions {
                true => shared.take(name),
                false => arguments.take(name),
            };
            context.extend(value.map(|value| (name.into(), value)));
        }
        for (name, value) in shared {
            context.entry(name).or_insert(value);
        }
        context
    }

    fn is_given_as(&self, spelling: &str) -> bool {
        self.0.iter().any(|it| it.spelling == spelling)
    }

    fn with(&self, mark: Mark) -> impl Iterator<Item = &Marked> {
        self.0.iter().filter(move |it| it.mark == mark)
    }

    fn values<'a>(&self, mark: Mark, arguments: &'a Map) -> impl Iterator<Item = &'a Value> {
        self.with(mark).filter_map(|it| arguments.field(it.spelling))
    }
}

pub fn each_text<'a>(value: &'a Value, visit: &mut dyn FnMut(&'a str)) {
    match value {
        Value::String(text) => visit(text),
        Value::List(items) => items.iter().for_each(|item| each_text(item, visit)),
        Value::Map(map) => map.keys().chain(map.values()).for_each(|it| each_text(it, visit)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, yaml: &str) -> (Declared, Map) {
        let arguments = saltmarsh_sls::yaml::load(yaml, "").unwrap().as_map().unwrap().clone();
        (Declared::of(name, Function::find(name), &arguments), arguments)
    }

    #[test]
    fn guards_inherit_who_runs_a_command_but_not_who_owns_a_file() {
        for (name, given, context, left) in [
            ("cmd.run", "{user: a, group: b}", "{'runas': 'a', 'group': 'b'}", 2),
            ("cmd.run", "{umask: 77, runas: a}", "{'runas': 'a', 'umask': 77}", 2),
            ("pip.installed", "{user: a}", "{'runas': 'a'}", 1),
            ("git.latest", "{user: a, cwd: /b}", "{'cwd': '/b', 'runas': 'a'}", 1),
            ("git.config_set", "{user: a, runas: b}", "{'runas': 'b'}", 1),
            ("file.managed", "{user: a, group: b}", "{}", 2),
            ("file.managed", "{user: a, runas: b, umask: 7}", "{'runas': 'b', 'umask': 7}", 1),
            ("cron.present", "{user: a}", "{}", 1),
            ("user.present", "{shell: /bin/bash}", "{'shell': '/bin/bash'}", 1),
            ("module.run", "{name: cmd.run, runas: a}", "{'runas': 'a'}", 2),
            ("module.run", "{name: file.mkdir, user: a, cwd: /b}", "{'cwd': '/b'}", 2),
            ("http.query", "{runas: a}", "{'runas': 'a'}", 0),
        ] {
            let (declared, mut arguments) = read(name, given);
            let found = declared.guard_context(&mut arguments, Function::find(name).unwrap());
            let found = (Value::from(found).to_string(), arguments.len());
            assert_eq!(found, (context.to_owned(), left), "{name} {given}");
        }
    }

    #[test]
    fn passwords_and_credentials_are_hidden() {
        for (name, given) in [
            ("file.managed", "{source: [{'https://u:hunter2@h/a': x}]}"),
            ("file.managed", "{source_hash: 'https://u:hunter2@h/a'}"),
            ("file.absent", "{source: 'https://u:hunter2@h/a'}"),
            ("pkg.installed", "{sources: [a: 'https://u:hunter2@h/a']}"),
            ("pkgrepo.managed", "{name: 'deb https://u:hunter2@h/a stable main'}"),
            ("pkgrepo.managed", "{baseurl: 'https://u:hunter2@h/a'}"),
            ("pkgrepo.managed", "{key_url: 'https://u:hunter2@h/a'}"),
            ("pkgrepo.managed", "{password: hunter2}"),
            ("pip.installed", "{index_url: 'https://u:hunter2@h/a'}"),
            ("pip.installed", "{name: 'git+https://u:hunter2@h/a'}"),
            ("git.latest", "{name: 'https://u:hunter2@h/a'}"),
            ("cmd.script", "{name: 'https://u:hunter2@h/a --mail a@b'}"),
            ("user.present", "{password: hunter2}"),
            ("module.run", "{name: a.b, password: hunter2}"),
            ("http.query", "{name: 'https://u:hunter2@h/a'}"),
            ("http.query", "{password: hunter2}"),
            ("custom.thing", "{source: 'https://u:hunter2@h/a'}"),
        ] {
            let ((declared, arguments), secrets) = (read(name, given), Secrets::default());
            declared.hide(&arguments, &secrets);
            assert!(!secrets.text(given).contains("hunter2"), "{name} {given}");
        }
    }

    #[test]
    fn a_password_or_a_hidden_diff_makes_a_state_sensitive() {
        for (name, given, expected) in [
            ("file.managed", "{show_diff: no}", true),
            ("file.managed", "{show_changes: true}", false),
            ("file.line", "{show_changes: false}", true),
            ("etcd.key_present", "{show_changes: false}", true),
            ("user.present", "{password: x}", true),
            ("user.present", "{name: password}", false),
            ("custom.thing", "{password: x}", true),
        ] {
            let (declared, arguments) = read(name, given);
            assert_eq!(declared.is_sensitive(&arguments), expected, "{name} {given}");
        }
    }
}
