//! Gets one pod off its node.

use std::time::Duration;

use kube::api::{DeleteParams, PostParams, Preconditions};
use kube::core::Status;
use saltmarsh_model::{Failure, arguments};
use serde_json::json;

use super::{ApiSession, Evictee, explain};
use crate::{ReadWrite, Result};

arguments! {
    pub struct Removal {
        /// The seconds that each pod gets to stop. If negative, the pod's own setting.
        grace_period: i32 = -1,
        /// Deletes pods instead of evicting them, which disregards disruption budgets.
        disable_eviction: bool = false,
    }
}

pub enum Progress {
    Gone,
    /// It has been told to stop.
    Stopping,
    /// It may work later, but not now, for this reason.
    Held(Duration, String),
}

/// How long kubectl waits before it asks again.
const AFTER_REFUSAL: Duration = Duration::from_secs(5);

impl<R> ApiSession<R> {
    /// How far the removal of `evictee` has come. `None` if it is still to be asked for.
    pub async fn progress(&self, evictee: &Evictee, removal: &Removal) -> Result<Option<Progress>> {
        let current = match self.pods(evictee.namespace()).get(evictee.name()).await {
            Ok(pod) => pod.metadata,
            Err(error) => return progress_after(error, evictee).map(Some),
        };
        // The precondition alone is not enough: failing it still spends the disruption budget.
        if current.uid != evictee.pod.metadata.uid {
            return Ok(Some(Progress::Gone));
        }
        let grace = u32::try_from(removal.grace_period).ok();
        let shortens = grace.zip(current.deletion_grace_period_seconds);
        let shortens = shortens.is_some_and(|(ours, given)| i64::from(ours) < given);
        Ok((current.deletion_timestamp.is_some() && !shortens).then_some(Progress::Stopping))
    }
}

impl ApiSession<ReadWrite> {
    pub(super) async fn request_removal(
        &self,
        evictee: &Evictee,
        removal: &Removal,
    ) -> kube::Result<()> {
        let (pods, name) = (self.pods(evictee.namespace()), evictee.name());
        let (uid, grace) = (&evictee.pod.metadata.uid, u32::try_from(removal.grace_period).ok());
        let options = DeleteParams {
            grace_period_seconds: grace,
            preconditions: Some(Preconditions { uid: uid.clone(), resource_version: None }),
            ..DeleteParams::default()
        };
        if removal.disable_eviction {
            pods.delete(name, &options).await?;
        } else {
            // `Api::evict` spells the options' key in a way that the server ignores.
            let eviction = json!({
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": name},
                "deleteOptions": options,
            });
            let _: Status = pods
                .create_subresource("eviction", name, &PostParams::default(), &eviction)
                .await?;
        }
        Ok(())
    }
}

/// What an error about `evictee` means for its removal.
pub(super) fn progress_after(error: kube::Error, evictee: &Evictee) -> Result<Progress> {
    match error {
        kube::Error::Api(status) => match status.code {
            404 => Ok(Progress::Gone),
            // The pod was replaced just now, which the next look will show.
            409 => Ok(Progress::Held(Duration::ZERO, status.message)),
            429 | 502..=504 => Ok(Progress::Held(AFTER_REFUSAL, objection(&status))),
            _ if namespace_is_ending(&status) => Ok(Progress::Held(AFTER_REFUSAL, status.message)),
            _ => Err(Failure::new(format!("cannot evict pod {evictee}: {}", status.message))),
        },
        // A drain can itself take the way to the API server down for a moment.
        error => Ok(Progress::Held(AFTER_REFUSAL, explain(&error))),
    }
}

/// The causes are what names a disruption budget.
fn objection(status: &Status) -> String {
    let causes = status.details.iter().flat_map(|details| &details.causes);
    let causes: Vec<&str> = causes.map(|cause| cause.message.as_str()).collect();
    if causes.is_empty() { status.message.clone() } else { causes.join(", ") }
}

pub(super) fn namespace_is_ending(status: &Status) -> bool {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    causes.any(|cause| cause.reason == "NamespaceTerminating")
}
