//! A plan on disk: one JSON object, with a version and a checksum.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use saltmarsh_model::Digest;
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::atomic::{self, PRIVATE};
use crate::stored::Heading;

const FORMAT: &str = "saltmarsh plan";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope {
    #[serde(flatten)]
    heading: Heading,
    /// Of `plan` as compact JSON. It finds damage; it does not prove who made the plan.
    checksum: Digest,
    plan: serde_json::Value,
}

impl Plan {
    /// Replaces the file at `path`, or behind its link, atomically and for its owner alone. A pipe
    /// or a device, such as `/dev/stdout`, is written to instead.
    pub fn save(&self, path: &Path) -> std::io::Result<()> {
        let plan = serde_json::to_value(self)?;
        let envelope = Envelope {
            heading: Heading::new(FORMAT, VERSION),
            checksum: Digest::of(plan.to_string()),
            plan,
        };
        let text = serde_json::to_string(&envelope)? + "\n";
        let is_stream = path.starts_with("/dev/fd")
            || path == "/dev/stdout"
            || path.metadata().is_ok_and(|found| !found.is_file());
        if is_stream {
            return OpenOptions::new().append(true).open(path)?.write_all(text.as_bytes());
        }
        atomic::replace(path, &text, PRIVATE)
    }

    pub fn open(path: &Path) -> Result<Self, String> {
        let text = std::fs::read(path)
            .map_err(|error| format!("cannot read the plan {}: {error}", path.display()))?;
        parse(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text))
            .map_err(|reason| format!("{} {reason}", path.display()))
    }
}

fn parse(text: &[u8]) -> Result<Plan, String> {
    Heading::check(text, FORMAT, VERSION)?;
    let damaged = |error| format!("is damaged: {error}");
    let envelope: Envelope = serde_json::from_slice(text).map_err(damaged)?;
    if Digest::of(envelope.plan.to_string()) != envelope.checksum {
        return Err("is damaged: its contents do not match its checksum".into());
    }
    let plan: Plan = serde_json::from_value(envelope.plan).map_err(damaged)?;
    // The id names files, here and on the hosts.
    let id = &plan.origin.id;
    let id_is_plain = !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if !(id_is_plain && plan.report.is_sound() && plan.snapshot.fits(&plan.report)) {
        return Err("is damaged: its parts do not fit together".into());
    }
    Ok(plan)
}
