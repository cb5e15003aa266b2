//! Reads Vault's key/value store, of either version.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use saltmarsh_model::{Failure, Map, Value, duration};
use saltmarsh_network_modules::Result;
use saltmarsh_network_modules::http::{self, Request};
use saltmarsh_sls::json;
use tokio::sync::OnceCell;

use super::{Lookup, abandoned, sdb};
use crate::{Fleet, locked, workers};

const TIMEOUT: Duration = Duration::from_secs(30);

type Reading = Arc<OnceCell<Result<Option<Map>>>>;

/// Logs in once, and reads each path once, however many hosts ask.
#[derive(Default)]
pub struct Client {
    token: OnceCell<Result<String>>,
    read: Mutex<HashMap<String, Reading>>,
}

struct Server {
    url: String,
    namespace: Option<String>,
    verify: bool,
    ca_bundle: Option<PathBuf>,
}

enum Login {
    Token(String),
    AppRole { mount: String, role_id: String, secret_id: Option<String> },
}

/// `None` if there is nothing at `path`. Blocks.
pub fn read(fleet: &Arc<Fleet>, path: &str) -> Result<Option<Map>> {
    let path = path.trim_matches('/').to_owned();
    if path.split(['/', '\\']).any(|part| matches!(part, "" | "." | "..")) {
        return Err(Failure::new(format!("`{path}` is not a path in Vault")));
    }
    let (server, login) = settings(fleet)?;
    let reading = Arc::clone(locked(&fleet.vault.read).entry(path.clone()).or_default());
    let fleet = Arc::clone(fleet);
    let read = async move {
        let read = async {
            let token = fleet.vault.token.get_or_init(|| server.log_in(login)).await.clone()?;
            fleet.secrets().add(&token);
            server.read(&path, &token).await
        };
        reading.get_or_init(|| read).await.clone()
    };
    workers::wait(read).ok_or_else(abandoned)?
}

/// From `master: vault:`, in Salt's older layout or its newer one, or as the `vault` command would.
fn settings(fleet: &Arc<Fleet>) -> Result<(Server, Login)> {
    let all = fleet.tree.site().vault();
    let setting = |section: &str, name: &str| -> Result<Option<String>> {
        let within = all.field(section).and_then(Value::as_map).and_then(|it| it.field(name));
        let Some(uri) = within.or(all.field(name)).cloned() else { return Ok(None) };
        let profile = uri.as_str().and_then(|it| it.strip_prefix("sdb://")?.split_once('/'));
        let driver =
            profile.and_then(|it| fleet.tree.site().opts().field(it.0)?.as_map()?.field("driver"));
        if driver.and_then(Value::as_str) == Some("vault") {
            return Err(Failure::new(format!("Vault's own `{name}` cannot come from Vault")));
        }
        let value = sdb(fleet, None, Lookup { uri, strict: false })?;
        Ok((!value.is_null()).then(|| value.to_string()))
    };
    let variable = |name| std::env::var(name).ok().filter(|it| !it.is_empty());
    let url = setting("server", "url")?.or(variable("VAULT_ADDR")).ok_or_else(|| {
        Failure::new("Vault's address is not known: set VAULT_ADDR, or `url` in `master: vault:`")
    })?;
    let (verify, ca_bundle) = match setting("server", "verify")? {
        Some(off) if off == "False" => (false, None),
        Some(file) if file != "True" => (true, Some(file)),
        _ => (true, variable("VAULT_CACERT")),
    };
    let namespace = setting("server", "namespace")?.or(variable("VAULT_NAMESPACE"));
    let login = match setting("auth", "method")?.as_deref() {
        None | Some("token") => {
            let saved = || std::fs::read_to_string(std::env::home_dir()?.join(".vault-token")).ok();
            let token = setting("auth", "token")?.or(variable("VAULT_TOKEN")).or_else(saved);
            let none = || {
                Failure::new("there is no token for Vault: set VAULT_TOKEN, or run `vault login`")
            };
            Login::Token(token.ok_or_else(none)?.trim().to_owned())
        }
        Some("approle") => Login::AppRole {
            mount: setting("auth", "approle_mount")?.unwrap_or_else(|| "approle".into()),
            role_id: setting("auth", "role_id")?
                .ok_or_else(|| Failure::new("Vault's `approle` needs a `role_id`"))?,
            secret_id: setting("auth", "secret_id")?.or(variable("VAULT_SECRET_ID")),
        },
        Some(other) => {
            return Err(Failure::new(format!(
                "Vault's login can be token or approle, but not `{other}`"
            )));
        }
    };
    Ok((Server { url, namespace, verify, ca_bundle: ca_bundle.map(PathBuf::from) }, login))
}

impl Server {
    async fn log_in(&self, login: Login) -> Result<String> {
        let (mount, role_id, secret_id) = match login {
            Login::Token(token) => return Ok(token),
            Login::AppRole { mount, role_id, secret_id } => (mount, role_id, secret_id),
        };
        let body = serde_json::json!({"role_id": role_id, "secret_id": secret_id}).to_string();
        let answer = self.ask(&format!("auth/{mount}/login"), None, Some(body)).await?;
        let token =
            answer.and_then(|it| Some(below(it, "auth")?.field("client_token")?.to_string()));
        token.ok_or_else(|| Failure::new(format!("Vault has no approle login at `{mount}`")))
    }

    async fn read(&self, path: &str, token: &str) -> Result<Option<Map>> {
        let ask = async |path: String| {
            Ok::<_, Failure>(
                self.ask(&path, Some(token), None).await?.and_then(|it| below(it, "data")),
            )
        };
        let mount = ask(format!("sys/internal/ui/mounts/{path}")).await?.unwrap_or_default();
        let top = mount.field("path").map(Value::to_string).unwrap_or_default();
        let version = below(mount, "options").and_then(|it| Some(it.field("version")?.to_string()));
        match path.strip_prefix(&top).filter(|_| version.as_deref() == Some("2")) {
            None => ask(path.to_owned()).await,
            Some(rest) => {
                let rest = rest.strip_prefix("data/").unwrap_or(rest);
                Ok(ask(format!("{top}data/{rest}")).await?.and_then(|it| below(it, "data")))
            }
        }
    }

    async fn ask(
        &self,
        path: &str,
        token: Option<&str>,
        body: Option<String>,
    ) -> Result<Option<Map>> {
        let failed = |cause: &str| Failure::new(format!("Vault at {}: {path}: {cause}", self.url));
        let escaped = path.replace('%', "%25").replace('?', "%3F").replace('#', "%23");
        let url = http::parse_url(&format!("{}/v1/{escaped}", self.url.trim_end_matches('/')));
        let url = url.map_err(|cause| failed(&cause))?;
        let headers = [
            ("X-Vault-Token", token.map(str::to_owned)),
            ("X-Vault-Namespace", self.namespace.clone()),
        ];
        let request = Request {
            method: if body.is_some() { http::Method::POST } else { http::Method::GET },
            url,
            headers: headers
                .into_iter()
                .filter_map(|(name, it)| Some((name.to_owned(), it?)))
                .collect(),
            credentials: None,
            body: body.unwrap_or_default().into(),
            verify: self.verify,
            ca_bundle: self.ca_bundle.clone(),
        };
        let answer = tokio::time::timeout(TIMEOUT, http::query(None, request)).await;
        let answer = answer
            .map_err(|_| failed(&format!("no answer within {}", duration::describe(TIMEOUT))))?;
        let (response, _) = answer.map_err(|failure| failed(&failure.message))?;
        match (response.status, json::load(&String::from_utf8_lossy(&response.body))) {
            (200, Ok(Value::Map(answer))) => Ok(Some(answer)),
            (404, Ok(_)) => Ok(None),
            (status, answer) => {
                let errors = answer.ok().and_then(|it| {
                    Some(it.as_map()?.field("errors")?.as_list()?.first()?.to_string())
                });
                let said = errors.unwrap_or_else(|| "this is not an answer of Vault's".into());
                Err(failed(&format!("HTTP {status}: {}", said.trim())))
            }
        }
    }
}

fn below(mut map: Map, key: &str) -> Option<Map> {
    if let Value::Map(inner) = map.take(key)? { Some(inner) } else { None }
}
