use std::sync::Arc;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, FailureKind, Report, arguments};
use saltmarsh_network_modules::kubernetes::{
    Address, ApiSession, Catalog, Doomed, Intent, KubernetesAction, Manifest, ObjectId,
};
use saltmarsh_network_modules::{RemoteActor, RemoteObserver, Server, ServerResult};
use tokio::time::sleep;

use super::manifests::{Manifests, listed};
use super::{POLL, planned_intents};
use crate::contract::unless_preceded;
use crate::{RemoteDiff, RemoteState};

const DELETED: &str = "removed";

arguments! {
    /// Deletes objects, and waits until they are gone.
    ///
    /// It takes the manifests of `kubernetes.applied`, or one object's `kind` and `name`.
    ///
    /// ```yaml
    /// old-site:
    ///   kubernetes.absent:
    ///     - kind: ConfigMap
    ///     - namespace: shop
    /// ```
    pub struct Absent {
        /// With `kind`, the object's name. Otherwise only a label.
        name: String,
        /// The kind of the one object to delete, such as `Deployment`.
        kind: Option<String>,
        /// That kind's API, such as `apps/v1`. It is needed only if several APIs have the kind, or
        /// if it is a custom kind whose definition may be gone.
        api_version: Option<String>,
        manifests: Manifests,
    }
}

pub struct Observed {
    session: ApiSession,
    /// In the order of deletion.
    present: Vec<Doomed>,
    /// Each object that is not there, as a sentence.
    absent: Vec<String>,
    /// In a dry run: what an earlier state changes, and so puts this one in doubt.
    upset_by: Option<ObjectId>,
}

impl Absent {
    fn named(&self, kind: &str) -> Result<Manifest, String> {
        Manifest::named(self.api_version.as_deref().unwrap_or("v1"), kind, &self.name)
    }

    fn check_scope(&self, address: &Address) -> Result<(), Failure> {
        match (&self.kind, self.manifests.namespace(), &address.id.namespace) {
            (Some(kind), Some(_), None) => {
                Err(Failure::new(format!("a {kind} is in no namespace; leave `namespace` out")))
            }
            _ => Ok(()),
        }
    }
}

impl RemoteState for Absent {
    const NAME: &'static str = "kubernetes.absent";
    type Observed = Observed;

    fn validate(&self) -> Result<(), ArgumentError> {
        self.manifests.validate(Some(("kind", self.kind.is_some())))?;
        match &self.kind {
            Some(kind) => self.named(kind).map(drop).map_err(|it| ArgumentError::new("kind", it)),
            None if self.api_version.is_some() => {
                Err(ArgumentError::new("api_version", "`api_version` needs `kind`"))
            }
            None => Ok(()),
        }
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let manifests = match &self.kind {
            Some(kind) => vec![self.named(kind).map_err(Failure::new)?],
            None => self.manifests.read(&**host).await?,
        };
        let session = self.manifests.open(host).await?;
        let mut catalog = Catalog::new(&session, self.manifests.namespace());
        let earlier = planned_intents(&**host, &session);
        let (mut present, mut absent, mut upset_by) = (Vec::<Doomed>::new(), Vec::new(), None);
        for manifest in manifests.iter().rev() {
            let address = match (&self.kind, &self.api_version) {
                (Some(kind), None) => Some(catalog.locate_by_kind(kind, &self.name).await?),
                _ => catalog.locate_in_any_version(manifest).await?,
            };
            let id = address.as_ref().map_or(&manifest.id, |address| &address.id);
            let intent = Intent::deletion(id.clone());
            let upsets =
                |it: &&Intent| it.upsets(&intent) || address.is_none() && it.defines_kind_of(id);
            upset_by = upset_by.or(earlier.iter().find(upsets).map(|it| it.id.clone()));
            let Some(address) = &address else {
                absent.push(format!("{id} is absent, as the cluster has no such kind"));
                continue;
            };
            self.check_scope(address)?;
            match session.find(address).await? {
                Some(_) if present.iter().any(|it| it.id() == id) => {}
                Some(doomed) => present.push(doomed),
                None => absent.push(format!("{id} is absent")),
            }
        }
        Ok(Observed { session, present, absent, upset_by })
    }

    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        let Observed { session, present, absent, upset_by } = observed;
        let names = Vec::from_iter(present.iter().map(|it| it.id().to_string()));
        let delete = |it: &Doomed| {
            let (server, object) = (session.server().to_owned(), Box::new(it.clone()));
            KubernetesAction::Delete { server, object }.into()
        };
        let diff = match (listed("delete", &names), &absent[..]) {
            (Some(comment), _) => {
                let changes = names.iter().map(|name| (name, DELETED)).collect();
                RemoteDiff::change(comment, changes, present.iter().map(delete).collect())
                    .destructive()
            }
            (None, [one]) => RemoteDiff::unchanged(one),
            (None, all) => RemoteDiff::unchanged(format!("{} objects are absent", all.len())),
        };
        Ok(unless_preceded(
            diff,
            upset_by.as_ref().map(|id| format!("the change to {id}")).as_deref(),
        ))
    }

    async fn apply(
        &self,
        Observed { session, present, .. }: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let server = Server::Kubernetes(session.clone());
        for (doomed, action) in present.iter().zip(&diff.actions) {
            actor.perform(action, &server).await?;
            actor.note_change(&doomed.id().to_string(), "deletion begun");
        }
        for doomed in &present {
            loop {
                let causes = match session.follow(doomed).await {
                    Ok(None) => break,
                    Ok(Some(now)) => now.hindrances,
                    // The deletion goes on while the server is away.
                    Err(failure) if failure.kind == FailureKind::Missing => vec![failure.message],
                    Err(failure) => return Err(failure.into()),
                };
                let text =
                    [vec![format!("waiting until {} is gone", doomed.id())], causes].concat();
                actor.observer().report_waiting(text.join("; "));
                sleep(POLL / 2).await;
            }
            actor.note_change(&doomed.id().to_string(), DELETED);
        }
        Ok(diff.into())
    }
}
