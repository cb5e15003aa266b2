use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use saltmarsh_model::arguments::{ArgumentError, FromArgument};
use saltmarsh_model::{Failure, Map, Value, arguments};
use saltmarsh_network_modules::kubernetes::{Version, is_name};
use saltmarsh_network_modules::{RemoteObserver, Result, ServerResult, host};

use crate::{RemoteDiff, RemoteState};

/// The formula writes this before anything else in that folder.
const OWN_MARK: &str = "/etc/kubernetes/cluster.json";
const KUBELET_KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";

const FOREIGN_FILES: [(&str, &str); 6] = [
    ("/var/lib/kubelet/kubeadm-flags.env", "kubeadm"),
    ("/etc/kubernetes/pki/ca.key", "kubeadm"),
    // These would replace the kubelet's command line.
    ("/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf", "kubeadm's package"),
    ("/etc/systemd/system/kubelet.service.d/10-kubeadm.conf", "kubeadm's package"),
    ("/var/lib/rancher/k3s/agent/kubelet.kubeconfig", "k3s"),
    ("/var/lib/rancher/rke2/agent/kubelet.kubeconfig", "RKE2"),
];

arguments! {
    /// Checks that the formula `kubernetes` could make this host a node. It changes nothing.
    ///
    /// The programs must run, have one version and know their flags. The host's id must be able to
    /// name a node, and no other tool may have made the host a node already.
    ///
    /// ```yaml
    /// kubernetes-prepared:
    ///   kubernetes.prepared:
    ///     - programs:
    ///         /opt/k8s/kubelet: [--node-ip=10.0.0.4]
    ///         /opt/k8s/kube-proxy: []
    /// ```
    pub struct Prepared {
        /// Only a label.
        name: String,
        /// The flags of each program, by its path.
        programs: Map,
        /// A KubeletConfiguration. The kubelet among `programs` must know all its fields, and the
        /// host must have no swap unless it sets `failSwapOn` to false.
        kubelet_config: Option<Map>,
        /// Ids that must be in the inventory.
        hosts: Vec<String>,
    }
}

impl Prepared {
    fn command_lines(&self) -> std::result::Result<Vec<(String, Vec<String>)>, String> {
        let line =
            |(path, flags): (&Value, &Value)| Ok((path.to_string(), Vec::from_argument(flags)?));
        self.programs.iter().map(line).collect()
    }

    /// The kubelet's path and flags.
    fn kubelet(&self) -> Option<Vec<String>> {
        let lines = self.command_lines().ok()?;
        let (path, flags) = lines.into_iter().find(|(it, _)| Path::new(it).ends_with("kubelet"))?;
        Some([vec![path], flags].concat())
    }

    fn check_names(&self, host: &dyn RemoteObserver) -> Result<()> {
        let id = host.id();
        if !is_name(id) || id.len() > 63 {
            return Err(Failure::new(format!(
                "`{id}` cannot name a node: use at most 63 lower-case letters, digits, `-` and `.`"
            )));
        }
        host::in_inventory_order(host, "host", &self.hosts).map(drop)
    }
}

impl RemoteState for Prepared {
    const NAME: &'static str = "kubernetes.prepared";
    type Observed = Version;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        let (argument, message) = match self.command_lines() {
            Err(cause) => ("programs", format!("the flags in `programs`: {cause}")),
            Ok(lines) if lines.is_empty() => ("programs", "`programs` cannot be empty".into()),
            Ok(_) if self.kubelet_config.is_some() && self.kubelet().is_none() => {
                ("kubelet_config", "`kubelet_config` needs a kubelet among `programs`".into())
            }
            Ok(_) => return Ok(()),
        };
        Err(ArgumentError::new(argument, message))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Version> {
        let host = &**host;
        self.check_names(host)?;
        check_no_other_tool(host).await?;
        let lines = self.command_lines().map_err(Failure::new)?;
        let versions = join_all(lines.iter().map(|(path, flags)| version(host, path, flags))).await;
        let versions = versions.into_iter().collect::<Result<Vec<_>>>()?;
        if versions.iter().any(|it| *it != versions[0]) {
            let each = lines.iter().zip(&versions).map(|((path, _), it)| format!("{path} is {it}"));
            let each = each.collect::<Vec<_>>().join(", ");
            return Err(Failure::new(format!("the programs differ in version: {each}")).into());
        }
        if let Some((config, kubelet)) = self.kubelet_config.as_ref().zip(self.kubelet()) {
            check_swap(host, config).await?;
            check_kubelet_config(host, kubelet, config).await?;
        }
        Ok(versions[0].clone())
    }

    fn diff(&self, version: &Version) -> ServerResult<RemoteDiff> {
        Ok(RemoteDiff::unchanged(format!("Kubernetes {version} can run here")))
    }
}

/// A program's version. It reads its flags before it prints that, and refuses any that it does not know.
pub(super) async fn version(
    host: &dyn RemoteObserver,
    program: &str,
    flags: &[String],
) -> Result<Version> {
    if host::ask(host, "cmd.which", Map::new().with("cmd", program)).await?.is_null() {
        return Err(Failure::missing(format!(
            "the program {program} is missing or not executable"
        )));
    }
    let words = [&[program.to_owned()], flags, &["--version".to_owned()]].concat();
    // These programs are large, so they get the state's whole time.
    let ran = host::run(host, Map::new().with("cmd", words)).await?;
    Version::try_from(ran.stdout).map_err(|cause| {
        let complaint = ran.stderr.lines().rev().find(|line| !line.trim().is_empty());
        Failure::new(format!("{program} does not run: {}", complaint.unwrap_or(&cause)))
    })
}

async fn check_no_other_tool(host: &dyn RemoteObserver) -> Result<()> {
    let exists = async |path: &str| {
        Ok::<_, Failure>(
            host::ask_about(host, "file.file_exists", Path::new(path)).await?.is_truthy(),
        )
    };
    let unmarked = (!exists(OWN_MARK).await?).then_some((KUBELET_KUBECONFIG, "another tool"));
    for (path, tool) in FOREIGN_FILES.into_iter().chain(unmarked) {
        if exists(path).await? {
            return Err(Failure::new(format!(
                "{tool} has left {path} on this host, and saltmarsh does not take over the nodes of other tools"
            )));
        }
    }
    Ok(())
}

async fn check_swap(host: &dyn RemoteObserver, config: &Map) -> Result<()> {
    let table = host::read(host, Path::new("/proc/swaps")).await?.unwrap_or_default();
    // The first line is a heading.
    let has_swap = String::from_utf8_lossy(&table).lines().count() > 1;
    if has_swap && config.field("failSwapOn").is_none_or(Value::is_truthy) {
        return Err(Failure::new(
            "the kubelet does not start on a host with swap; turn it off, or set `failSwapOn: false` in the kubelet's configuration",
        ));
    }
    Ok(())
}

/// The kubelet only warns of an unknown field, and has no flag that checks a file. So it is
/// given one flag that cannot be valid, and stops when it has read the rest.
async fn check_kubelet_config(
    host: &dyn RemoteObserver,
    command_line: Vec<String>,
    config: &Map,
) -> Result<()> {
    // Should it ever go on, the last two leave it no folder and no containers to act on.
    const TRIAL: [&str; 4] = [
        "--config=/dev/stdin",
        "--healthz-port=-1",
        "--root-dir=/dev/null/none",
        "--container-runtime-endpoint=unix:///dev/null",
    ];
    let text = serde_json::to_string(config).map_err(|error| Failure::new(error.to_string()))?;
    let words = [command_line, TRIAL.map(String::from).to_vec()].concat();
    let log = host::run(host, Map::new().with("cmd", words).with("stdin", text)).await?.stderr;
    let unread =
        log.lines().filter(|it| it.contains("strict decoding") || it.contains("failed to load"));
    let unread = unread.map(|line| line.split_once(" err=").map_or(line, |(_, cause)| cause));
    let invalid =
        log.split("invalid configuration: ").skip(1).filter(|it| !it.contains("--healthz-port"));
    let invalid = invalid.filter_map(|it| it.split(", path: ").next());
    match unread.chain(invalid).next() {
        Some(cause) => {
            let cause = cause.trim_end_matches([',', ' ', ']']).replace('\\', "");
            Err(Failure::new(format!("the kubelet does not take its configuration: {cause}")))
        }
        None => Ok(()),
    }
}
