//! Everyday questions to a host, each with a deadline of its own.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use saltmarsh_model::{Failure, Map, Value, duration};

#[allow(deprecated)]
pub use crate::compat::PATIENCE;
use crate::{RemoteObserver, Result};

/// Well within the time after which a silent host is given up, so that a state can still clean up.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(8);

/// `who` reads like "h2" or "https://10.0.0.2:2379".
pub async fn within<T>(
    limit: Duration,
    who: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        Err(Failure::new(format!("{who} did not answer within {}", duration::describe(limit))))
    })
}

pub async fn ask(host: &dyn RemoteObserver, function: &str, keywords: Map) -> Result<Value> {
    within(CALL_TIMEOUT, host.id(), host.ask(function, keywords)).await
}

pub async fn ask_about(host: &dyn RemoteObserver, function: &str, path: &Path) -> Result<Value> {
    ask(host, function, Map::new().with("path", shown(path))).await
}

pub async fn read(host: &dyn RemoteObserver, path: &Path) -> Result<Option<Vec<u8>>> {
    within(CALL_TIMEOUT, host.id(), host.read_file(path)).await
}

/// A file of any size. Only the state's own deadline limits this.
pub async fn read_large(host: &dyn RemoteObserver, path: &Path) -> Result<Vec<u8>> {
    use base64::Engine;
    const PIECE: usize = 8 << 20;
    let mut contents = Vec::new();
    loop {
        let skip = contents.len() / PIECE;
        let script = format!(
            r#"test -r "$0" && dd if="$0" bs={PIECE} skip={skip} count=1 status=none | base64 -w0"#
        );
        let words = vec!["sh".to_owned(), "-c".into(), script, shown(path)];
        let ran = run(host, Map::new().with("cmd", words)).await?;
        let piece = base64::prelude::BASE64_STANDARD.decode(ran.stdout).ok();
        let piece = piece.filter(|_| ran.code == 0).ok_or_else(|| {
            Failure::new(format!("cannot read {} on {}", path.display(), host.id()))
        })?;
        contents.extend_from_slice(&piece);
        if piece.len() != PIECE {
            return Ok(contents);
        }
    }
}

/// How a command ended.
pub struct Ran {
    pub code: i128,
    pub stdout: String,
    pub stderr: String,
}

/// Takes the arguments of `cmd.run_all`. Only the state's own deadline limits this.
pub async fn run(host: &dyn RemoteObserver, keywords: Map) -> Result<Ran> {
    let answer = host.ask("cmd.run_all", keywords).await?;
    let field = |name| answer.as_map().and_then(|it| it.field(name));
    let text = |name| field(name).map(Value::to_string).unwrap_or_default();
    let code = field("retcode").and_then(Value::as_int).unwrap_or(-1);
    Ok(Ran { code, stdout: text("stdout"), stderr: text("stderr") })
}

/// The output of a program that only looks. No shell is involved.
pub async fn output(host: &dyn RemoteObserver, words: &[&str]) -> Result<String> {
    let running = run(host, Map::new().with("cmd", words.to_vec()));
    match within(CALL_TIMEOUT, host.id(), running).await? {
        Ran { code: 0, stdout, .. } => Ok(stdout),
        Ran { code, stderr, .. } => {
            let line = words.join(" ");
            Err(Failure::new(format!("`{line}` exited with {code} on {}: {stderr}", host.id())))
        }
    }
}

/// Fails if one of them is not in the inventory, and calls it by its `role`, such as "member".
pub fn in_inventory_order(
    host: &dyn RemoteObserver,
    role: &str,
    named: &[String],
) -> Result<Vec<String>> {
    let mut ids = host.inventory();
    if let Some(stranger) = named.iter().find(|id| !ids.contains(id)) {
        return Err(Failure::new(format!("the {role} `{stranger}` is not in the inventory")));
    }
    ids.retain(|id| named.contains(id));
    Ok(ids)
}

/// The entry for the host in `addresses`, or else the address that it has towards other hosts.
pub async fn address(host: &dyn RemoteObserver, addresses: &Map) -> Result<IpAddr> {
    let address = match addresses.field(host.id()) {
        Some(given) => given.to_string(),
        None => ask(host, "network.main_address", Map::new()).await?.to_string(),
    };
    let refused =
        |_| Failure::new(format!("`{address}`, given for {}, is no IP address", host.id()));
    address.parse().map_err(refused)
}

pub async fn accepts_connections(host: &dyn RemoteObserver, address: IpAddr, port: u16) -> bool {
    within(CALL_TIMEOUT, host.id(), host.dial(&address.to_string(), port)).await.is_ok()
}

pub fn shown(path: &Path) -> String {
    path.display().to_string()
}
