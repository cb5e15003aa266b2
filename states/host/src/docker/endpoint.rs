//! A container's place in a network.

use saltmarsh_host_modules::process::Command;
use saltmarsh_model::arguments::{ArgumentError, Arguments, FromArgument};
use saltmarsh_model::{Map, Value, arguments};
use serde_json::Value as Json;

use super::options::plain;
use super::{docker, entries, text, values};
use crate::arguments::Word;

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub network: String,
    aliases: Vec<String>,
    ipv4: String,
    ipv6: String,
}

arguments! {
    struct Details {
        aliases: Option<Value>,
        ipv4_address: String = String::new(),
        ipv6_address: String = String::new(),
    }
}

impl FromArgument for Endpoint {
    fn kind() -> String {
        "name, or mapping".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let (name, given) = match value.as_map() {
            Some(_) => crate::pkg::only_entry(value)?,
            None => (value, &Value::Null),
        };
        let given: Map = match given {
            Value::Null => Map::new(),
            given => Vec::<Map>::from_argument(given)?.into_iter().flatten().collect(),
        };
        let details = Details::parse(&given).map_err(|errors| ArgumentError::join(&errors))?;
        Ok(Self {
            network: Word::from_argument(name)?.0,
            aliases: details.aliases.as_ref().map_or(Ok(Vec::new()), values::several)?,
            ipv4: details.ipv4_address,
            ipv6: details.ipv6_address,
        })
    }
}

impl Endpoint {
    pub fn plain(network: &str) -> Self {
        Self {
            network: network.into(),
            aliases: Vec::new(),
            ipv4: String::new(),
            ipv6: String::new(),
        }
    }

    pub fn all_of(container: &Json) -> Vec<Self> {
        let read = |(network, it): (&String, &Json)| {
            let mut aliases = it.get("Aliases").map(plain).unwrap_or_default();
            // docker adds the start of the id.
            aliases.retain(|alias| alias.len() != 12 || !text(container, "/Id").starts_with(alias));
            let address = |pointer| text(it, pointer).to_owned();
            Self {
                network: network.clone(),
                aliases,
                ipv4: address("/IPAMConfig/IPv4Address"),
                ipv6: address("/IPAMConfig/IPv6Address"),
            }
        };
        entries(container, "/NetworkSettings/Networks").map(read).collect()
    }

    /// `found` may also go by the `host_name`, which docker adds.
    pub fn is_met_by(&self, found: &Self, host_name: &str) -> bool {
        (&self.network, &self.ipv4, &self.ipv6) == (&found.network, &found.ipv4, &found.ipv6)
            && self.aliases.iter().all(|it| found.aliases.contains(it))
            && found.aliases.iter().all(|it| self.aliases.contains(it) || it == host_name)
    }

    /// `alias_flag` differs between `docker create` and `docker network connect`.
    pub fn flags(&self, alias_flag: &str) -> Vec<String> {
        let addresses =
            [("ip", &self.ipv4), ("ip6", &self.ipv6)].into_iter().filter(|(_, it)| !it.is_empty());
        let all = self.aliases.iter().map(|alias| (alias_flag, alias)).chain(addresses);
        all.map(|(flag, value)| format!("--{flag}={value}")).collect()
    }

    pub fn connect(&self, container: &str) -> Command {
        docker(&["network", "connect"]).args(self.flags("alias")).args([
            "--",
            &self.network,
            container,
        ])
    }

    pub fn disconnect(&self, container: &str) -> Command {
        docker(&["network", "disconnect", "--", &self.network, container])
    }
}
