use saltmarsh_host_modules::{Observer, Result, network};
use saltmarsh_model::arguments;

use super::{Condition, Pace, wait_state};
use crate::arguments::{Validation, ensure};

arguments! {
    /// Waits until a TCP port accepts a connection from the host.
    ///
    /// ```yaml
    /// database:
    ///   wait.port:
    ///     - host: db1
    ///     - port: 5432
    ///     - timeout: 2m
    /// ```
    pub struct Port {
        /// `PORT` or `HOST:PORT`, unless `port` is given.
        name: String,
        /// The name or address to connect to. By default `name`, if that is an address or is in
        /// /etc/hosts, and otherwise localhost.
        host: Option<String>,
        /// The port.
        port: Option<u16>,
        pace: Pace,
    }
}

impl Port {
    fn port(&self) -> Option<u16> {
        self.port.or_else(|| self.name.rsplit(':').next()?.parse().ok()).filter(|port| *port != 0)
    }

    fn host(&self) -> &str {
        let named = match self.port {
            None => self.name.rsplit_once(':').map(|(host, _)| host),
            Some(_) => {
                Some(self.name.as_str()).filter(|it| !network::resolve_locally(it).is_empty())
            }
        };
        self.host.as_deref().or(named).filter(|host| !host.is_empty()).unwrap_or("localhost")
    }
}

impl Condition for Port {
    fn check(&self) -> Validation {
        ensure(self.port().is_some(), "port", "give `port`, or a `name` such as localhost:80")
    }

    fn goal(&self) -> String {
        format!("{}:{} accepts connections", self.host(), self.port().unwrap_or_default())
    }

    fn probe(&self, host: &Observer<'_>) -> Result<()> {
        network::connect(self.host(), self.port().unwrap_or_default(), host.attempt).map(drop)
    }
}

wait_state!(Port, "wait.port");
