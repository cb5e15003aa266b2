//! A host's record of the restores that it took part in.

use std::path::Path;

use saltmarsh_model::Failure;
use serde::{Deserialize, Serialize};

use crate::{RemoteObserver, Result, host};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restore {
    /// The SHA-256 with which the snapshot ends, in hex.
    pub snapshot: String,
    /// In Unix seconds. It is later than that of every restore before it.
    pub time: u64,
    /// The cluster that it made.
    pub cluster: u64,
    /// The revision at which that began.
    pub revision: i64,
    /// The clusters whose data is out of date since.
    pub replaced: Vec<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Restores {
    /// The oldest comes first.
    pub restores: Vec<Restore>,
}

impl Restores {
    pub const PATH: &str = "/etc/etcd/restores.json";

    pub async fn read(host: &dyn RemoteObserver) -> Result<Self> {
        let Some(file) = host::read(host, Path::new(Self::PATH)).await? else {
            return Ok(Self::default());
        };
        Self::parse(&file).ok_or_else(|| {
            let (path, id) = (Self::PATH, host.id());
            Failure::new(format!("{path} on {id} is damaged, or of a later saltmarsh"))
        })
    }

    fn parse(file: &[u8]) -> Option<Self> {
        let value: serde_json::Value = serde_json::from_slice(file).ok()?;
        (*value.get("format")? == FORMAT).then(|| serde_json::from_value(value).ok())?
    }

    pub fn to_text(&self) -> String {
        format!("{:#}\n", serde_json::json!({"format": FORMAT, "restores": self.restores}))
    }

    /// The restore that made this cluster.
    pub fn of(&self, cluster: u64) -> Option<&Restore> {
        self.restores.iter().find(|it| it.cluster == cluster)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_written() {
        let sample = include_str!("../../../../tests/formats/etcd-restores-1.json");
        let read = Restores::parse(sample.as_bytes()).unwrap();
        assert_eq!(read.of(u64::MAX - 1).unwrap().replaced, [7]);
        assert_eq!(read.to_text(), sample);
        assert!(
            Restores::parse(sample.replace("\"format\": 1", "\"format\": 2").as_bytes()).is_none()
        );
    }
}
