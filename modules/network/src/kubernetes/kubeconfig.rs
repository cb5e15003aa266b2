//! A host's kubeconfig.
//!
//! `kube`'s own loader is not used: it would read the files that a kubeconfig names, and run its
//! credential plug-ins, on the controller.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::Uri;
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::SingleCertAndKey;
use saltmarsh_model::{Failure, Map};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{RemoteObserver, Result, http, tls};

/// Where kubeadm, k3s and RKE2 leave an administrator's kubeconfig.
const SYSTEM_PLACES: [&str; 3] =
    ["/etc/kubernetes/admin.conf", "/etc/rancher/k3s/k3s.yaml", "/etc/rancher/rke2/rke2.yaml"];

pub struct Access {
    pub server: Uri,
    /// The name that the server's certificate must have, if not the URL's.
    pub server_name: Option<String>,
    /// `None` for plain HTTP.
    pub tls: Option<Arc<ClientConfig>>,
    pub token: Option<String>,
    pub namespace: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Kubeconfig {
    current_context: Option<String>,
    contexts: Option<Vec<Named<Context>>>,
    clusters: Option<Vec<Named<Server>>>,
    users: Option<Vec<Named<User>>>,
}

#[derive(Deserialize)]
struct Named<T> {
    name: String,
    #[serde(alias = "context", alias = "cluster", alias = "user")]
    entry: T,
}

#[derive(Deserialize)]
struct Context {
    cluster: String,
    user: Option<String>,
    namespace: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Server {
    server: String,
    tls_server_name: Option<String>,
    #[serde(default)]
    insecure_skip_tls_verify: bool,
    certificate_authority: Option<PathBuf>,
    certificate_authority_data: Option<String>,
    proxy_url: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct User {
    client_certificate: Option<PathBuf>,
    client_certificate_data: Option<String>,
    client_key: Option<PathBuf>,
    client_key_data: Option<String>,
    token: Option<String>,
    #[serde(rename = "tokenFile")]
    token_file: Option<PathBuf>,
    exec: Option<IgnoredAny>,
    auth_provider: Option<IgnoredAny>,
    username: Option<IgnoredAny>,
    r#as: Option<IgnoredAny>,
}

pub async fn load(
    host: &dyn RemoteObserver,
    path: Option<&Path>,
    context: Option<&str>,
) -> Result<Access> {
    let places = match path {
        Some(path) => vec![path.to_owned()],
        None => usual_places(host).await?,
    };
    for path in &places {
        let Some(text) = host.read_file(path).await? else { continue };
        let files = Files { host, folder: path.parent().unwrap_or(path) };
        return interpret(&text, context, &files).await.map_err(|failure| Failure {
            message: format!("the kubeconfig {}: {failure}", path.display()),
            ..failure
        });
    }
    let places: Vec<_> = places.iter().map(|path| path.to_string_lossy()).collect();
    Err(Failure::missing(format!("the host has no kubeconfig at {}", places.join(" or "))))
}

async fn usual_places(host: &dyn RemoteObserver) -> Result<Vec<PathBuf>> {
    let variable = |name: &str| host.call("environ.get", vec![name.into()], Map::new());
    let (listed, home) = (variable("KUBECONFIG").await?, variable("HOME").await?);
    // Falling back from a kubeconfig that was asked for could reach another cluster.
    if let Some(listed) = listed.as_str().filter(|listed| !listed.is_empty()) {
        return Ok(std::env::split_paths(listed).filter(|path| path.is_absolute()).collect());
    }
    let own = home.as_str().map(|home| Path::new(home).join(".kube/config"));
    let own = own.filter(|path| path.is_absolute());
    Ok(own.into_iter().chain(SYSTEM_PLACES.map(PathBuf::from)).collect())
}

async fn interpret(text: &[u8], context: Option<&str>, files: &Files<'_>) -> Result<Access> {
    // The parser's own message could quote a credential.
    let config: Kubeconfig = serde_yaml::from_slice(text).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        Failure::new(format!("line {line} is not valid"))
    })?;
    let context = context.or(config.current_context.as_deref()).filter(|name| !name.is_empty());
    let context =
        context.ok_or_else(|| Failure::new("it has no current context; set `context`"))?;
    let context = pick(config.contexts, "context", context)?;
    let server = pick(config.clusters, "cluster", &context.cluster)?;
    let user = match context.user.filter(|name| !name.is_empty()) {
        Some(name) => pick(config.users, "user", &name)?,
        None => User::default(),
    };
    let unsupported = [
        ("exec", user.exec),
        ("auth-provider", user.auth_provider),
        ("username", user.username),
        ("as", user.r#as),
        ("proxy-url", server.proxy_url),
    ];
    if let Some((key, _)) = unsupported.iter().find(|(_, given)| given.is_some()) {
        return Err(Failure::new(format!(
            "`{key}` is not supported; connect directly, with a client certificate or a token"
        )));
    }
    let url = http::parse_url(&server.server)
        .map_err(|_| Failure::new("`server` is not an http or https URL without credentials"))?;
    // As with kubectl, credentials are never sent in the clear.
    let (tls, token) = match url.scheme_str() {
        Some("https") => {
            let stored = files.read(&None, &user.token_file).await?;
            let stored = stored.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned());
            (Some(tls_config(&server, &user, files).await?), stored.or(user.token))
        }
        _ => (None, None),
    };
    let namespace = context.namespace.filter(|name| super::is_name(name));
    let namespace = namespace.unwrap_or_else(|| "default".into());
    Ok(Access { server: url, server_name: server.tls_server_name, tls, token, namespace })
}

fn pick<T>(list: Option<Vec<Named<T>>>, kind: &str, name: &str) -> Result<T> {
    let found = list.into_iter().flatten().find(|named| named.name == name);
    found.map(|named| named.entry).ok_or_else(|| Failure::new(format!("it has no {kind} `{name}`")))
}

async fn tls_config(server: &Server, user: &User, files: &Files<'_>) -> Result<Arc<ClientConfig>> {
    let authority = files.read(&server.certificate_authority_data, &server.certificate_authority);
    let roots = match authority.await? {
        _ if server.insecure_skip_tls_verify => None,
        Some(pem) => {
            let empty = || Failure::new("its certificate authority holds no certificate");
            Some(tls::authorities_in(&pem).ok_or_else(empty)?)
        }
        None => Some(tls::trusted_by(files.host, None).await?),
    };
    let mut config = Arc::unwrap_or_clone(tls::config(roots)?);
    if let Some(pem) = files.read(&user.client_certificate_data, &user.client_certificate).await? {
        let key = files.read(&user.client_key_data, &user.client_key).await?.unwrap_or_default();
        let key = PrivateKeyDer::from_pem_slice(&key)
            .map_err(|_| Failure::new("its client key is missing, or is not PEM"))?;
        let chain = CertificateDer::pem_slice_iter(&pem).flatten().collect();
        let identity = tls::identity(chain, key).map_err(|error| {
            Failure::new(format!("its client certificate is unusable: {error}"))
        })?;
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    Ok(Arc::new(config))
}

/// The host's files, by paths that are relative to the kubeconfig.
struct Files<'a> {
    host: &'a dyn RemoteObserver,
    folder: &'a Path,
}

impl Files<'_> {
    async fn read(
        &self,
        inline: &Option<String>,
        path: &Option<PathBuf>,
    ) -> Result<Option<Vec<u8>>> {
        if let Some(inline) = inline.as_ref().filter(|inline| !inline.is_empty()) {
            let decoded = BASE64_STANDARD.decode(inline.split_whitespace().collect::<String>());
            return decoded.map(Some).map_err(|_| Failure::new("a `-data` value is not base64"));
        }
        let Some(path) = path.as_ref().map(|path| self.folder.join(path)) else { return Ok(None) };
        let absent = || Failure::missing(format!("{} does not exist", path.display()));
        self.host.read_file(&path).await?.map(Some).ok_or_else(absent)
    }
}
