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
        let answer = host.ask("cmd.run_all", Map::new().with("cmd", words)).await?;
        let field = |name| answer.as_map().and_then(|it| it.field(name));
        let text = field("stdout").filter(|_| field("retcode") == Some(&Value::Int(0)));
        let piece =
            text.and_then(|it| base64::prelude::BASE64_STANDARD.decode(it.to_string()).ok());
        let piece = piece.ok_or_else(|| {
            Failure::new(format!("cannot read {} on {}", path.display(), host.id()))
        })?;
        contents.extend_from_slice(&piece);
        if piece.len() != PIECE {
            return Ok(contents);
        }
    }
}

/// The output of a program that only looks. No shell is involved.
pub async fn output(host: &dyn RemoteObserver, words: &[&str]) -> Result<String> {
    let answer = ask(host, "cmd.run_all", Map::new().with("cmd", words.to_vec())).await?;
    let field =
        |name| answer.as_map().and_then(|it| it.field(name)).cloned().unwrap_or(Value::Null);
    match field("retcode") {
        Value::Int(0) => Ok(field("stdout").to_string()),
        code => {
            let (line, complaint) = (words.join(" "), field("stderr"));
            Err(Failure::new(format!("`{line}` exited with {code} on {}: {complaint}", host.id())))
        }
    }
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
