//! Signing policies: what an authority puts into the certificates of those whom it serves.

use std::path::{Path, PathBuf};

use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::{Failure, Map, Value, arguments};
use saltmarsh_network_modules::{RemoteObserver, Result, host};

use super::fields::Fields;

const SETTING: &str = "x509_signing_policies";
const MINION: &str = "/etc/salt/minion";
const MINION_FOLDER: &str = "/etc/salt/minion.d";

arguments! {
    pub struct Policy {
        minions: Option<String>,
        signing_private_key: PathBuf,
        signing_cert: PathBuf,
        copypath: Option<PathBuf>,
        prepend_cn: bool = false,
        days_valid: Option<u32>,
        fields: Fields,
    }
}

impl Policy {
    /// From the pillar of `authority`, or else from the minion's configuration there. It fails
    /// unless the policy serves `host`.
    pub async fn find(
        name: &str,
        authority: &dyn RemoteObserver,
        host: &dyn RemoteObserver,
    ) -> Result<Self> {
        let unusable = |cause: &str| {
            Failure::new(format!("the signing policy {name} of {}: {cause}", authority.id()))
        };
        let setting = authority.call("config.get", vec![SETTING.into()], Map::new()).await?;
        let found = match entry(&setting, name) {
            Some(found) => found,
            None => in_minion_configuration(name, authority).await?,
        };
        let parts = found.as_list().unwrap_or(std::slice::from_ref(&found)).iter();
        let parts = parts.map(|it| it.as_map().cloned()).collect::<Option<Vec<_>>>();
        let given =
            parts.ok_or_else(|| unusable("it is not a mapping"))?.into_iter().flatten().collect();
        let policy =
            Self::parse(&given).map_err(|errors| unusable(&ArgumentError::join(&errors)))?;
        if let Some(target) = &policy.minions {
            let matcher = if target.contains('@') { "match.compound" } else { "match.glob" };
            if !host.call(matcher, vec![target.into()], Map::new()).await?.is_truthy() {
                return Err(unusable(&format!("it is only for `{target}`")));
            }
        }
        Ok(policy)
    }
}

fn entry(policies: &Value, name: &str) -> Option<Value> {
    policies.as_map()?.field(name).cloned()
}

async fn in_minion_configuration(name: &str, authority: &dyn RemoteObserver) -> Result<Value> {
    let mut files = vec![PathBuf::from(MINION)];
    let folder = Path::new(MINION_FOLDER);
    if host::ask_about(authority, "file.directory_exists", folder).await?.is_truthy() {
        let names = host::ask_about(authority, "file.readdir", folder).await?;
        let names = names.as_list().unwrap_or_default().iter().map(Value::to_string);
        files.extend(names.filter(|it| it.ends_with(".conf")).map(|it| folder.join(it)));
    }
    // A later file replaces the whole setting.
    files.sort();
    for path in files.iter().rev() {
        let text = host::read(authority, path).await?.unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        if !text.contains(SETTING) {
            continue;
        }
        let settings =
            authority.call("slsutil.deserialize", vec!["yaml".into(), (&*text).into()], Map::new());
        if let Some(policies) = entry(&settings.await?, SETTING) {
            return entry(&policies, name).ok_or_else(|| missing(name, authority));
        }
    }
    Err(missing(name, authority))
}

fn missing(name: &str, authority: &dyn RemoteObserver) -> Failure {
    Failure::missing(format!("{} has no signing policy {name}", authority.id()))
}
