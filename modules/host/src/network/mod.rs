//! The host's network: its interfaces, the names that it knows, and connections from it.

mod interfaces;
mod names;

use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use saltmarsh_model::Failure;

pub use interfaces::{Address, Interface, interfaces, sorted_addresses};
pub use names::resolve_locally;
pub(crate) use names::{addresses_in, hosts_entries, look_up};

use crate::{Attempt, Result};

/// For one address, so that a silent one does not use up the others' time.
const CONNECT_LIMIT: Duration = Duration::from_secs(5);

/// Tries each of the host's addresses in turn.
pub fn connect(host: &str, port: u16, attempt: &Attempt) -> Result<TcpStream> {
    let mut failure = Failure::new(format!("the name `{host}` does not resolve"));
    for address in names::resolve(host, attempt)? {
        attempt.check()?;
        let address = SocketAddr::new(address, port);
        let limit = attempt.remaining().clamp(Duration::from_millis(1), CONNECT_LIMIT);
        match TcpStream::connect_timeout(&address, limit) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = Failure::new(format!("cannot connect to {address}: {error}")),
        }
    }
    Err(failure)
}
