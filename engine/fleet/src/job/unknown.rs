//! Arguments that a state's function does not take: variables for its template, slips that Salt
//! ignores, and those that only Salt implements.

use std::collections::HashSet;

use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::options::{Options, Sequel};
use saltmarsh_model::{Chunk, Diagnostic, Map, Value, near_name, wildcard};
use saltmarsh_sls::{Mentions, SourceFile, Tree};

use crate::Fleet;
use crate::functions::Function;

/// A line for each of Salt's functions: its name, then its arguments.
const SALT_ARGUMENTS: &str = include_str!("salt_arguments.txt");
/// Salt acts on these for every state.
const SALT_KEYWORDS: &str = "cmd_opts_exclude force_reload_modules no_log provider \
    reload_grains runas runas_password saltenv umask";
/// Compiled away by now, so known here only to be suggested for a mistyped argument.
const REQUISITES: &str = "require require_in require_any watch watch_in watch_any onchanges \
    onchanges_in onfail onfail_in prereq prereq_in listen listen_in names order";
/// What is written for an argument whose name is not alike.
const CONFUSIONS: [(&str, &str); 6] = [
    ("chmod", "mode"),
    ("environment", "env"),
    ("perms", "mode"),
    ("tar_options", "options"),
    ("text", "contents"),
    ("virtualenv_bin", "venv_bin"),
];
/// They hand all other arguments to the template in `source`.
const TEMPLATED: [&str; 4] = ["cmd.script", "cmd.wait_script", "file.managed", "file.recurse"];

/// Takes the arguments that `errors` call unknown out of `arguments`, and returns an error or a
/// warning for each that is no variable.
pub fn sift(
    errors: &[ArgumentError],
    arguments: &mut Map,
    function: Function,
    chunk: &Chunk,
    fleet: &Fleet,
) -> Vec<Diagnostic> {
    let name = function.name();
    let has_template =
        TEMPLATED.contains(&name) && arguments.field("template").is_some_and(Value::is_truthy);
    let mentions = has_template.then(|| mentions(arguments, &fleet.tree));
    let (mut found, mut variables) = (Vec::new(), Map::new());
    for error in errors.iter().filter(|error| error.unknown) {
        let argument = error.argument.as_str();
        let value = arguments.take(argument).unwrap_or_default();
        let at = chunk.location_of(argument).clone();
        let near = near(argument, function).map(|near| format!("did you mean `{near}`?"));
        let refusal = || Diagnostic::error(format!("{name}: {error}")).at(at.clone());
        let with_hint = |fault: Diagnostic, hint: Option<String>| match hint {
            Some(hint) => fault.help(hint),
            None => fault,
        };
        // The error has the near name already if that is one of the function's own.
        let unsaid = near.clone().filter(|_| !error.message.contains("did you mean"));
        match salt_acts_on(name, argument) {
            None => found.push(with_hint(refusal(), unsaid)),
            Some(true) => found.push(refusal().note("Salt acts on it, so it cannot be left out")),
            Some(false) => {
                variables.set(argument, value);
                let warning = |what| {
                    let message = format!("{name}: argument `{argument}` is unknown, and {what}");
                    with_hint(Diagnostic::warning(message).at(at.clone()), near)
                };
                found.push(match &mentions {
                    Some(it) if it.names.contains(argument) => continue,
                    Some(it) if it.is_partial => warning("at most a variable for the template"),
                    _ if fleet.compatibility().warn_of_unknown_arguments => warning("is ignored"),
                    _ => refusal().help(format!(
                        "{}`unknown_arguments: warn` runs the state without it",
                        unsaid.map(|it| it + " ").unwrap_or_default()
                    )),
                });
            }
        }
    }
    // As in Salt, inline contents do not get them, and `defaults` and `context` win.
    let defaults = arguments.field("defaults").cloned().unwrap_or_default();
    if mentions.is_some()
        && (name != "file.managed" || arguments.field("source").is_some_and(Value::is_truthy))
        && matches!(defaults, Value::Null | Value::Map(_))
    {
        variables.extend(defaults.as_map().cloned().unwrap_or_default());
        arguments.set("defaults", variables);
    }
    found
}

/// `None` if Salt has no such function.
fn salt_acts_on(function: &str, argument: &str) -> Option<bool> {
    let line = SALT_ARGUMENTS.lines().find(|line| line.split(' ').next() == Some(function))?;
    let mut names = line.split(' ').skip(1).chain(SALT_KEYWORDS.split(' '));
    Some(names.any(|name| wildcard::matches(name, argument)))
}

fn near(argument: &str, function: Function) -> Option<&'static str> {
    let confused = CONFUSIONS.iter().find(|it| it.0 == argument && function.declares(it.1));
    let known =
        function.parameters().into_iter().chain(Options::parameters()).chain(Sequel::parameters());
    let known = known.chain(saltmarsh_model::options::Undoing::parameters());
    let known = known.map(|parameter| parameter.name).chain(REQUISITES.split(' '));
    confused.map(|it| it.1).or_else(|| near_name(argument, known))
}

/// What the state's templates, and the files that they include, may read.
fn mentions(arguments: &Map, tree: &Tree) -> Mentions {
    let is_script = arguments.field("name").is_some_and(|it| it.to_string().contains("://"));
    let given = arguments.field("source").or(arguments.field("name").filter(|_| is_script));
    let sources = given.map_or(&[][..], |it| it.as_list().unwrap_or(std::slice::from_ref(it)));
    let (mut all, mut seen) = (Mentions::default(), HashSet::new());
    let mut pending = Vec::new();
    for source in sources.iter().map(Value::to_string) {
        let url = if is_script { source.split(' ').next().unwrap_or_default() } else { &source };
        all.is_partial |= !url.starts_with("salt://");
        let (folder, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let below = tree.list(url).ok().flatten().unwrap_or_default();
        let folder = folder.trim_end_matches('/');
        pending.extend(below.iter().map(|entry| format!("{folder}/{}{query}", entry.path)));
        pending.push(url.to_owned());
    }
    while let Some(url) = pending.pop() {
        let bytes = match tree.file(&url) {
            _ if !seen.insert(url.clone()) => continue,
            Ok(Some(SourceFile::Shipped(bytes))) => bytes.to_vec(),
            Ok(Some(SourceFile::Disk(path))) => std::fs::read(path).unwrap_or_default(),
            Ok(None) | Err(_) => continue,
        };
        let own = Mentions::of(&saltmarsh_sls::text::decode(&bytes, "").unwrap_or_default());
        let folder = url.rsplit_once('/').map_or("", |(folder, _)| folder);
        pending.extend(own.files.iter().map(|file| match file.starts_with('.') {
            true => format!("{folder}/{file}"),
            false => format!("salt://{}", file.trim_start_matches("salt://")),
        }));
        all.names.extend(own.names);
        all.is_partial |= own.is_partial;
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_has_what_salt_takes_through_kwargs() {
        for (function, argument, expected) in [
            ("cmd.run", "clean_env", Some(true)),
            ("cmd.run", "requires", Some(false)),
            ("file.absent", "no_log", Some(true)),
            ("file.managed", "perms", Some(false)),
            ("file.managed", "selinux", Some(true)),
            ("file.recurse", "attrs", Some(true)),
            ("mysql_user.present", "connection_host", Some(true)),
            ("pkg.installed", "force_yes", Some(true)),
            ("pkg.installed", "upgrade", Some(false)),
            ("test.nop", "any", Some(false)),
            ("etcd.healthy", "any", None),
        ] {
            assert_eq!(salt_acts_on(function, argument), expected, "{function} {argument}");
        }
    }
}
