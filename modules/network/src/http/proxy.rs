//! Which proxy the environment names for a URL.

use std::net::IpAddr;

use ipnet::IpNet;
use saltmarsh_model::Failure;
use url::Url;

use super::client::host_name;
use crate::Result;

/// `variable` reads the environment.
pub fn proxy_for(url: &Url, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Url>> {
    let either_case = |name: &str| {
        let set = |name: String| Some((variable(&name).filter(|value| !value.is_empty())?, name));
        set(name.to_owned()).or_else(|| set(name.to_uppercase()))
    };
    if either_case("no_proxy").is_some_and(|(list, _)| is_exempt(host_name(url), &list)) {
        return Ok(None);
    }
    let own = either_case(&format!("{}_proxy", url.scheme()));
    let Some((value, name)) = own.or_else(|| either_case("all_proxy")) else { return Ok(None) };
    let address = if value.contains("://") { value } else { format!("http://{value}") };
    match Url::parse(&address) {
        Ok(proxy) if matches!(proxy.scheme(), "http" | "https") => Ok(Some(proxy)),
        _ => Err(Failure::new(format!("${name} is not the URL of an http or https proxy"))),
    }
}

/// As with curl, a name covers those below it, and an address may be in a network.
fn is_exempt(host: &str, list: &str) -> bool {
    let (host, address) = (host.trim_end_matches('.'), host.parse::<IpAddr>());
    list.to_lowercase().split([',', ' ', '\t']).filter(|entry| !entry.is_empty()).any(
        |entry| match (entry.strip_prefix('*'), entry.strip_suffix('*'), &address) {
            (Some(end), ..) => host.ends_with(end),
            (_, Some(start), _) => host.starts_with(start),
            (.., Ok(address)) => {
                let entry = entry.replace(['[', ']'], "");
                let network = entry.parse::<IpNet>();
                entry.parse() == Ok(*address) || network.is_ok_and(|it| it.contains(address))
            }
            _ => {
                let above = host.strip_suffix(entry.trim_matches('.'));
                above.is_some_and(|above| above.is_empty() || above.ends_with('.'))
            }
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_covers_subdomains_and_networks() {
        let list = "Example.com, .dotted.org 10.0.0.0/8,[::1],fd00::/8,*.star.net,0.1";
        for host in [
            "example.com",
            "a.b.example.com.",
            "dotted.org",
            "10.2.3.4",
            "::1",
            "fd00::7",
            "a.star.net",
        ] {
            assert!(is_exempt(host, list), "{host}");
        }
        for host in ["notexample.com", "example.com.au", "11.0.0.1", "::2", "star.net"] {
            assert!(!is_exempt(host, list), "{host}");
        }
        assert!(is_exempt("anything", "*"));
    }

    #[test]
    fn each_scheme_has_its_own_proxy() {
        let chosen = |url: &str, name: &str, value: &str| {
            let variable = |asked: &str| (asked == name).then(|| value.to_owned());
            proxy_for(&Url::parse(url).unwrap(), variable).map(|proxy| proxy.map(String::from))
        };
        assert_eq!(chosen("https://a", "HTTPS_PROXY", "p:3128"), Ok(Some("http://p:3128/".into())));
        assert_eq!(chosen("http://a", "https_proxy", "p:3128"), Ok(None));
        assert!(chosen("http://a", "all_proxy", "socks5://p").is_err());
    }
}
