//! Reads what a state speaks of from its arguments. In doubt it claims more, as that removes less.

use saltmarsh_model::wire::orphans::Claim;
use saltmarsh_model::{Map, Value};

use crate::slots;
use crate::ssh_key::{PublicKey, first_word};

/// These fill a folder with what their arguments do not list.
const FILL_FOLDERS: [&str; 7] =
    ["archive", "git", "npm", "virtualenv", "file.copy", "file.rename", "file.absent"];
const GIVE_CONTENTS: [&str; 4] = ["source", "contents", "contents_pillar", "contents_grains"];
/// The files that functions manage without an argument that names them.
const IMPLIED: [(&str, &[&str]); 11] = [
    ("alias", &["/etc/aliases"]),
    ("grains", &["/etc/salt/grains"]),
    ("host", &["/etc/hosts"]),
    (
        "iptables",
        &[
            "/etc/iptables/rules.v4",
            "/etc/iptables/rules.v6",
            "/etc/sysconfig/iptables",
            "/etc/sysconfig/ip6tables",
        ],
    ),
    ("kmod", &["/etc/modules", "/etc/modules-load.d/salt_managed.conf"]),
    ("locale", &["/etc/locale.gen", "/etc/locale.conf", "/etc/default/locale"]),
    ("mount", &["/etc/fstab"]),
    ("pkgrepo", &["/etc/apt/sources.list"]),
    ("ssh_known_hosts", &["/etc/ssh/ssh_known_hosts"]),
    ("sysctl", &["/etc/sysctl.conf", "/etc/sysctl.d/99-salt.conf"]),
    ("timezone", &["/etc/localtime", "/etc/timezone", "/etc/adjtime"]),
];

/// `None` if what the state is about is known only when it runs. `is_built_in` is false for
/// plug-ins. The files of a `file.recurse` are the caller's to add.
pub fn claims(
    function: &str,
    name: &str,
    arguments: &Map,
    is_built_in: bool,
) -> Option<Vec<Claim>> {
    let telling = ["name", "user", "identifier", "config", "target", "ssh_keys"];
    if telling.iter().filter_map(|it| arguments.field(it)).any(slots::is_in) {
        return None;
    }
    let (module, verb) = function.split_once('.')?;
    let all = |argument: &str| arguments.field(argument).map(texts).unwrap_or_default();
    let one = |argument: &str, default: &str| all(argument).pop().unwrap_or_else(|| default.into());

    let fills = !is_built_in || FILL_FOLDERS.iter().any(|it| [module, function].contains(it));
    let given =
        arguments.iter().filter(|(key, _)| !matches!(key.as_str(), Some("contents" | "text")));
    let given = given.flat_map(|(_, value)| texts(value)).chain([name.into()]);
    let paths = given.filter(|it| it.starts_with(['/', '~']) && !it.contains('\n'));
    let mut claims = Vec::from_iter(
        paths.map(|it| if fills && it != "/" { Claim::Tree(it) } else { Claim::Path(it) }),
    );
    let implied = IMPLIED.iter().filter(|it| it.0 == module).flat_map(|it| it.1);
    claims.extend(implied.map(|path| Claim::Path((*path).into())));

    let (name, user) = (name.to_owned(), one("user", "root"));
    match module {
        _ if !is_built_in => {
            claims.extend([Claim::User, Claim::Group, Claim::Service].map(|it| it(name.clone())))
        }
        "user" => claims.push(Claim::User(name)),
        "group" => claims.push(Claim::Group(name)),
        "service" => claims.push(Claim::Service(name)),
        "file" if verb == "managed" && GIVE_CONTENTS.iter().any(|it| !all(it).is_empty()) => {
            let replaces = arguments.field("replace").is_none_or(Value::is_truthy);
            claims.extend(replaces.then_some(Claim::Contents(name)));
        }
        // A job that gains or loses its identifier is still the same job.
        "cron" => claims.extend(
            [job_identifier(arguments, &name), name]
                .map(|identifier| Claim::Job { user: user.clone(), identifier }),
        ),
        "ssh_auth" => {
            let key = |line: &String| {
                PublicKey::parse(line).map_or_else(|| first_word(line).0.into(), |it| it.key)
            };
            // `manage` removes the other keys by itself.
            let is_listed = verb != "manage" && one("source", "").is_empty();
            let keys = is_listed.then(|| vec![key(&name)]);
            claims.push(Claim::Keys { user, config: one("config", ".ssh/authorized_keys"), keys });
        }
        "ssh_known_hosts" => {
            claims.push(Claim::Keys { user, config: one("config", ".ssh/known_hosts"), keys: None })
        }
        "pkgrepo" if all("file").is_empty() => {
            let folders = ["/etc/yum.repos.d", "/etc/zypp/repos.d"];
            claims.extend(folders.map(|folder| Claim::Path(format!("{folder}/{name}.repo"))));
            // Its line may be in any of these.
            claims.push(Claim::Tree("/etc/apt/sources.list.d".into()));
        }
        _ if module.starts_with("apache_") => {
            let places = ["sites", "conf", "mods"]
                .into_iter()
                .flat_map(|it| [(it, "available"), (it, "enabled")]);
            for (kind, place) in places {
                let path = |end| {
                    format!("/etc/apache2/{kind}-{place}/{}{end}", name.trim_end_matches(".conf"))
                };
                claims.extend([".conf", ".load"].map(path).map(Claim::Path));
            }
        }
        _ => {}
    }
    if !verb.ends_with("absent") && !module.starts_with("postgres") && !module.starts_with("mysql")
    {
        claims.extend(
            ["user", "runas", "members", "addusers"]
                .into_iter()
                .flat_map(all)
                .map(Claim::NeedsUser),
        );
        claims.extend(["group", "gid", "groups"].into_iter().flat_map(all).map(Claim::NeedsGroup));
    }
    Some(claims)
}

pub fn job_identifier(arguments: &Map, command: &str) -> String {
    let given = arguments.field("identifier").filter(|it| it.is_truthy());
    given.map_or_else(|| command.into(), Value::to_string).trim().into()
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::List(items) => items.iter().flat_map(texts).collect(),
        Value::Map(map) => map.keys().chain(map.values()).flat_map(texts).collect(),
        other => vec![other.to_string().trim_end_matches('\n').into()],
    }
}
