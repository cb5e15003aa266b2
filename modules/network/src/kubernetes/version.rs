//! The versions of a cluster's programs.

use std::fmt;

use kube::api::ListParams;

use super::{ApiSession, cannot};
use crate::Result;

/// Such as `v1.34.3`. Only the minor number counts for version skew.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Version {
    pub minor: u32,
    text: String,
}

impl TryFrom<String> for Version {
    type Error = String;

    /// Also takes what `--version` prints: "Kubernetes v1.34.3".
    fn try_from(printed: String) -> std::result::Result<Self, String> {
        let text = printed.split_whitespace().last().unwrap_or_default();
        let minor = text.strip_prefix("v1.").and_then(|rest| rest.split('.').next()?.parse().ok());
        let minor =
            minor.ok_or_else(|| format!("`{}` is no version of Kubernetes", printed.trim()))?;
        Ok(Self { minor, text: text.to_owned() })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl ApiSession {
    pub async fn server_version(&self) -> Result<Version> {
        let answer = self.client.apiserver_version().await.map_err(cannot("read the version"))?;
        Version::try_from(answer.git_version).map_err(saltmarsh_model::Failure::new)
    }

    /// By node, for those whose kubelet has reported.
    pub async fn kubelet_versions(&self) -> Result<Vec<(String, Version)>> {
        let nodes =
            self.nodes().list(&ListParams::default()).await.map_err(cannot("list the nodes"))?;
        let versions = nodes.into_iter().filter_map(|node| {
            Some((node.metadata.name?, node.status?.node_info?.kubelet_version.try_into().ok()?))
        });
        Ok(versions.collect())
    }
}
