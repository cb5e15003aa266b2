//! Data that is kept outside the tree, and read from the controller: in Vault, in the
//! controller's environment, or by a command of the site's.

mod vault;

use std::sync::Arc;
use std::time::Duration;

use saltmarsh_host_modules::functions::bind;
use saltmarsh_model::arguments::{Arguments, FromArgument};
use saltmarsh_model::execution::{Declaration, Kind};
use saltmarsh_model::wire::HostCall;
use saltmarsh_model::{Failure, Map, Value, arguments};
use saltmarsh_network_modules::Result;
use saltmarsh_sls::{Facts, json, yaml};

pub use self::vault::Client as VaultClient;
use super::Fleet;
use crate::workers;

const FUNCTIONS: [&str; 2] = ["sdb.get", "vault.read_secret"];
const PILLARS: [&str; 3] = ["ext_pillar.cmd_json", "ext_pillar.cmd_yaml", "ext_pillar.vault"];
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

pub fn declarations() -> [Declaration; 2] {
    [
        Declaration::new(
            FUNCTIONS[0],
            "uri, strict?",
            "The secret at `sdb://PROFILE/KEY`, from Vault or the controller's environment. Other \
            text is given back.",
            Kind::Fleet,
        ),
        Declaration::new(
            FUNCTIONS[1],
            "path, key?, *, default?",
            "A secret from Vault's key/value store, or one of its keys.",
            Kind::Fleet,
        ),
    ]
}

pub fn is_pillar(function: &str) -> bool {
    PILLARS.contains(&function)
}

pub fn answers(function: &str) -> bool {
    FUNCTIONS.contains(&function) || is_pillar(function)
}

arguments! {
    struct Lookup {
        uri: Value,
        strict: bool = false,
    }
}

arguments! {
    struct Secret {
        path: String,
        key: Option<String>,
        default: Option<Value>,
    }
}

arguments! {
    struct CommandPillar {
        id: String,
        _pillar | pillar: Map,
        command: String,
    }
}

arguments! {
    struct VaultPillar {
        id: String,
        pillar: Map,
        path | conf: String,
        nesting_key: Option<String>,
    }
}

/// Blocks, so it is for rendering threads only.
pub fn call(
    fleet: &Arc<Fleet>,
    facts: Option<&Facts>,
    function: &str,
    arguments: &[Value],
    keywords: &Map,
) -> Result<Value> {
    let bound = |names: &[&str]| bind(names, arguments, keywords);
    match function {
        "sdb.get" => sdb(fleet, facts, Lookup::parse(&bound(&["uri", "strict"])?)?),
        "vault.read_secret" => {
            let given = bound(&["path", "key"])?;
            let secret = Secret::parse(&given)?;
            let default = secret.default.clone().or(given.field("default").cloned());
            let missing = || Failure::new(format!("Vault has nothing at {}", secret.describe()));
            secret.read(fleet)?.or(default).ok_or_else(missing)
        }
        _ if !fleet.touches_hosts() => Ok(Map::new().into()),
        "ext_pillar.vault" => VaultPillar::parse(&bound(&["id", "pillar", "path"])?)?.read(fleet),
        _ => {
            let text = CommandPillar::parse(&bound(&["id", "pillar", "command"])?)?.run(fleet)?;
            let data = match function {
                "ext_pillar.cmd_json" => json::load(&text).map_err(|it| it.to_string()),
                _ => yaml::load(&text, "its output").map_err(|it| it.to_string()),
            };
            data.map_err(Failure::new)
        }
    }
}

fn sdb(fleet: &Arc<Fleet>, facts: Option<&Facts>, Lookup { uri, strict }: Lookup) -> Result<Value> {
    let Some((name, key)) = uri.as_str().and_then(|it| it.strip_prefix("sdb://")?.split_once('/'))
    else {
        return match strict {
            true => Err(Failure::new(format!("`{uri}` is not of the form sdb://PROFILE/KEY"))),
            false => Ok(uri),
        };
    };
    let profile = fleet.tree.site().opts().field(name).or_else(|| facts?.pillar.field(name));
    let driver = profile.and_then(Value::as_map).and_then(|it| it.field("driver")?.as_str());
    match driver {
        Some("env") if !fleet.touches_hosts() => Ok("".into()),
        Some("env") => {
            let value = Value::from(std::env::var(key).ok());
            hide(fleet, &value);
            Ok(value)
        }
        Some("vault") => {
            let (path, key) = key.split_once('?').or(key.rsplit_once('/')).unzip();
            let secret = |path: &str, key: Option<&str>| Secret {
                path: path.to_owned(),
                key: key.map(str::to_owned),
                default: None,
            };
            let whole = uri.as_str().and_then(|it| it.splitn(4, '/').nth(3)).unwrap_or_default();
            let found = match secret(path.unwrap_or(whole), key).read(fleet)? {
                None if !whole.contains('?') => secret(whole, None).read(fleet)?,
                found => found,
            };
            Ok(found.into())
        }
        Some(other) => Err(Failure::new(format!(
            "the sdb profile `{name}` has the driver `{other}`, and there are only env and vault"
        ))),
        None => Err(Failure::new(format!(
            "there is no sdb profile `{name}` with a `driver`, in the pillar or in `master: opts:`"
        ))),
    }
}

impl Secret {
    fn read(&self, fleet: &Arc<Fleet>) -> Result<Option<Value>> {
        if !fleet.touches_hosts() {
            return Ok(Some(if self.key.is_some() { "".into() } else { Map::new().into() }));
        }
        let Some(whole) = vault::read(fleet, &self.path)? else { return Ok(None) };
        let found = match &self.key {
            Some(key) => whole.field(key).cloned(),
            None => Some(whole.into()),
        };
        found.iter().for_each(|value| hide(fleet, value));
        Ok(found)
    }

    fn describe(&self) -> String {
        let key = self.key.as_ref().map(|key| format!("the key `{key}` of ")).unwrap_or_default();
        format!("{key}`{}`", self.path)
    }
}

impl CommandPillar {
    fn run(&self, fleet: &Arc<Fleet>) -> Result<String> {
        // The site's own quotes may stand around `%s`, so quoting the id would not keep it text.
        let is_plain = |it: char| it.is_alphanumeric() || "-_.:@+=,/".contains(it);
        if self.command.contains("%s") && !self.id.chars().all(is_plain) {
            return Err(Failure::new(format!("the id `{}` is not safe in a command", self.id)));
        }
        let question = HostCall::Call {
            function: "cmd.run_all".into(),
            arguments: vec![self.command.replace("%s", &self.id).into()],
            keywords: Map::new().with("python_shell", true),
        };
        let fleet = Arc::clone(fleet);
        let asking = async move {
            fleet.controller_python.link(&fleet).await?.ask_value(question, COMMAND_TIMEOUT).await
        };
        let answer = workers::wait(asking).ok_or_else(abandoned)??;
        let part = |name| {
            answer.as_map().and_then(|it| it.field(name)).map(Value::to_string).unwrap_or_default()
        };
        match part("retcode").as_str() {
            "0" => Ok(part("stdout")),
            code => {
                Err(Failure::new(format!("its command exited with {code}: {}", part("stderr"))))
            }
        }
    }
}

impl VaultPillar {
    fn read(&self, fleet: &Arc<Fleet>) -> Result<Value> {
        let pattern = self.path.trim();
        let mut merged = Map::new();
        for path in self.expand(pattern.strip_prefix("path=").unwrap_or(pattern))? {
            if let Some(Value::Map(data)) =
                (Secret { path, key: None, default: None }).read(fleet)?
            {
                saltmarsh_sls::merge(&mut merged, &data);
            }
        }
        Ok(match &self.nesting_key {
            Some(key) if !merged.is_empty() => Map::new().with(key, merged).into(),
            _ => merged.into(),
        })
    }

    /// Fills in `{minion}` and `{pillar[a][b]}`. A list gives a path for each item, and a key that
    /// the pillar lacks gives none.
    fn expand(&self, pattern: &str) -> Result<Vec<String>> {
        let Some((before, (name, after))) = pattern
            .split_once('{')
            .and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        else {
            return Ok(vec![pattern.to_owned()]);
        };
        let values = match name.strip_prefix("pillar[").and_then(|keys| keys.strip_suffix(']')) {
            None if name == "minion" => vec![self.id.clone()],
            None => {
                return Err(Failure::new(format!(
                    "`{{{name}}}` is neither {{minion}} nor {{pillar[KEY]}}"
                )));
            }
            Some(keys) => {
                let mut keys = keys.split("][");
                let top = keys.next().and_then(|key| self.pillar.field(key));
                match keys.fold(top, |found, key| found?.as_map()?.field(key)) {
                    None => Vec::new(),
                    Some(Value::Map(named)) => named.keys().map(Value::to_string).collect(),
                    Some(found) => Vec::from_argument(found).map_err(Failure::new)?,
                }
            }
        };
        let rests = self.expand(after)?;
        let paths = values
            .iter()
            .flat_map(|it| rests.iter().map(move |rest| format!("{before}{it}{rest}")));
        Ok(paths.collect())
    }
}

fn hide(fleet: &Fleet, value: &Value) {
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::List(items) => items.iter().for_each(|item| hide(fleet, item)),
        Value::Map(map) => map.values().for_each(|item| hide(fleet, item)),
        scalar => fleet.secrets().add(&scalar.to_string()),
    }
}

fn abandoned() -> Failure {
    Failure::stopped("the render was abandoned")
}
