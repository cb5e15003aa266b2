//! The file from which a container runtime learns how to attach a pod, and the plugins that it names.

use std::path::Path;

use ipnet::Ipv4Net;
use saltmarsh_network_modules::{RemoteObserver, Result, host};
use serde_json::json;

const PLUGIN_FOLDERS: [&str; 3] = ["/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni"];

/// Plugins before 1.0 refuse a later version, and nothing here needs one.
const VERSION: &str = "0.4.0";

pub fn text(bridge: &str, subnet: Ipv4Net, host_ports: bool) -> String {
    let ipam = json!({"type": "host-local", "ranges": [[{"subnet": subnet.to_string()}]]});
    // Without the hairpin, a pod cannot reach itself through a Service.
    let mut plugins = vec![json!({
        "type": "bridge",
        "bridge": bridge,
        "isDefaultGateway": true,
        "hairpinMode": true,
        "ipam": ipam,
    })];
    if host_ports {
        plugins.push(json!({"type": "portmap", "capabilities": {"portMappings": true}}));
    }
    format!("{:#}\n", json!({"cniVersion": VERSION, "name": "pods", "plugins": plugins}))
}

/// The subnet that [`text`] has put in the host's file.
pub async fn subnet_in(host: &dyn RemoteObserver, path: &Path) -> Result<Option<Ipv4Net>> {
    let file = host::read(host, path).await?.unwrap_or_default();
    let conflist: serde_json::Value = serde_json::from_slice(&file).unwrap_or_default();
    let subnet = conflist.pointer("/plugins/0/ipam/ranges/0/0/subnet");
    Ok(subnet.and_then(|it| it.as_str()?.parse().ok()))
}

pub async fn has_plugin(host: &dyn RemoteObserver, name: &str) -> Result<bool> {
    for folder in PLUGIN_FOLDERS {
        let plugin = Path::new(folder).join(name);
        if host::ask_about(host, "file.file_exists", &plugin).await?.is_truthy() {
            return Ok(true);
        }
    }
    Ok(false)
}
