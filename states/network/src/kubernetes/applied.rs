use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::{ArgumentError, ShowChanges};
use saltmarsh_model::{Failure, FailureKind, Map, Report, arguments};
use saltmarsh_network_modules::kubernetes::{
    ApiSession, Application, Applier, Catalog, Intent, KubernetesAction, Manifest, ObjectId,
};
use saltmarsh_network_modules::{
    RemoteAction, RemoteActor, RemoteObserver, Result, Server, ServerResult,
};
use tokio::time::{Instant, sleep};

use super::manifests::{Manifests, listed};
use super::{Name, planned_intents};
use crate::contract::unless_preceded;
use crate::{RemoteDiff, RemoteState};

/// How long the API servers may take to act on a new namespace, kind or account.
const SETTLING: Duration = Duration::from_secs(10);
const QUICK_POLL: Duration = Duration::from_millis(250);
const MAX_RACES: usize = 20;

arguments! {
    /// Creates or updates objects from manifests, by server-side apply.
    ///
    /// A plan shows what the API server's own dry run would change, without the values of
    /// Secrets. A field that leaves a manifest is removed from its object. An object that leaves
    /// the manifests stays, until `kubernetes.absent` removes it.
    ///
    /// ```yaml
    /// shop:
    ///   kubernetes.applied:
    ///     - namespace: shop
    ///     - objects:
    ///       - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
    ///       - {apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {colour: blue}}
    /// ```
    pub struct Applied {
        /// Only a label.
        name: String,
        manifests: Manifests,
        /// Takes over the fields that another manager has set to other values.
        force_conflicts: bool = false,
        /// Whose fields these are. Two states that set fields of one object each need their own.
        field_manager: Name = Name("saltmarsh".into()),
        /// If false, only the names of the objects that change are shown.
        show_changes: ShowChanges = ShowChanges(true),
    }
}

pub struct Observed {
    session: ApiSession,
    count: usize,
    steps: Vec<Step>,
    /// In a dry run: what an earlier state changes, and so puts this one in doubt.
    upset_by: Option<ObjectId>,
}

struct Step {
    manifest: Manifest,
    application: Application,
    /// The server cannot judge it before this object is there.
    after: Option<ObjectId>,
}

impl Applied {
    fn applier(&self) -> Applier {
        Applier { manager: self.field_manager.0.clone(), force: self.force_conflicts }
    }

    fn catalog<'a>(&'a self, session: &'a ApiSession) -> Catalog<'a> {
        Catalog::new(session, self.manifests.namespace())
    }

    fn change(&self, application: &Application) -> Map {
        match application.diff.as_str() {
            "" => {
                Map::new().with("fields", "no value changes, only which fields this state manages")
            }
            _ if !*self.show_changes => Map::new().with("diff", "<show_changes=False>"),
            diff => Map::new().with("diff", diff),
        }
    }

    /// Asks again while the server refuses, as what the object needs may be only just made.
    async fn preview_patiently(
        &self,
        session: &ApiSession,
        manifest: &Manifest,
        host: &dyn RemoteObserver,
        patience: Duration,
    ) -> Result<Option<Application>> {
        let end = Instant::now() + patience.min(host.remaining() / 2);
        loop {
            match self.catalog(session).preview(manifest, &self.applier()).await? {
                Ok(application) => return Ok(application),
                Err(refusal) if Instant::now() >= end => return Err(refusal.failure),
                Err(_) => sleep(QUICK_POLL).await,
            }
        }
    }

    /// Returns what was done, if anything was still to do.
    async fn take(
        &self,
        Step { manifest, application, after }: Step,
        session: &ApiSession,
        actor: &RemoteActor,
    ) -> ServerResult<Option<Application>> {
        let (host, server) = (actor.observer(), Server::Kubernetes(session.clone()));
        let patience = if after.is_some() { SETTLING } else { Duration::ZERO };
        let mut known = Some(application).filter(|_| after.is_none());
        for _ in 0..MAX_RACES {
            if known.is_none() {
                known = self.preview_patiently(session, &manifest, &*host, patience).await?;
            }
            let Some(application) = known.take() else { return Ok(None) };
            match actor.perform(&action(session, &application), &server).await {
                // The object has moved on, so the change is worked out and checked again.
                Err(_) if actor.take_had_conflict() => {}
                result => return result.map(|_| Some(application)),
            }
        }
        let cause = format!("cannot apply {}: another client keeps changing it", manifest.id);
        Err(Failure::new(cause).into())
    }
}

fn action(session: &ApiSession, application: &Application) -> RemoteAction {
    let (server, object) = (session.server().to_owned(), Box::new(application.clone()));
    KubernetesAction::Apply { server, object }.into()
}

fn comment(count: usize, changed: &[&Application]) -> String {
    let part = |verb| {
        let objects = changed.iter().filter(|it| it.verb() == verb).map(|it| it.id().to_string());
        listed(verb, &Vec::from_iter(objects))
    };
    match count {
        _ if !changed.is_empty() => {
            Vec::from_iter(["create", "update"].into_iter().filter_map(part)).join("; ")
        }
        1 => "the object is up to date".into(),
        count => format!("{count} objects are up to date"),
    }
}

impl RemoteState for Applied {
    const NAME: &'static str = "kubernetes.applied";
    type Observed = Observed;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        self.manifests.validate(None)
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let manifests = self.manifests.read(&**host).await?;
        let session = self.manifests.open(host).await?;
        let (mut catalog, applier) = (self.catalog(&session), self.applier());
        let earlier = planned_intents(&**host, &session);
        let (count, mut steps, mut upset_by) = (manifests.len(), Vec::new(), None);
        let (mut own, mut seen): (Vec<Intent>, Vec<ObjectId>) = Default::default();
        for manifest in manifests {
            let (application, after) = match catalog.preview(&manifest, &applier).await? {
                Ok(application) => (application, None),
                Err(refusal) => {
                    let intent = refusal.unchecked.intent();
                    let upsetting = earlier.iter().find(|it| it.upsets(&intent));
                    let bringer = own.iter().chain(&earlier).find(|it| refusal.may_end_with(it));
                    match bringer.or(upsetting) {
                        Some(first) => (Some(*refusal.unchecked), Some(first.id.clone())),
                        // Of several API servers, this one may lag behind an earlier state.
                        None if refusal.failure.kind == FailureKind::Missing
                            && host.overlay().is_none() =>
                        {
                            let again =
                                self.preview_patiently(&session, &manifest, &**host, SETTLING / 5);
                            let again = again.await?;
                            catalog = self.catalog(&session);
                            (again, None)
                        }
                        None => return Err(refusal.failure.into()),
                    }
                }
            };
            let intent = catalog.intent(&manifest, &applier).await?;
            if seen.contains(&intent.id) {
                return Err(Failure::new(format!("{} is in the manifests twice", intent.id)).into());
            }
            seen.push(intent.id.clone());
            upset_by =
                upset_by.or(earlier.iter().find(|it| it.upsets(&intent)).map(|it| it.id.clone()));
            if let Some(application) = application {
                own.push(intent);
                steps.push(Step { manifest, application, after });
            }
        }
        Ok(Observed { session, count, steps, upset_by })
    }

    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        let Observed { session, count, steps, upset_by } = observed;
        let changed = Vec::from_iter(steps.iter().map(|step| &step.application));
        let changes = changed.iter().map(|it| (it.id().to_string(), self.change(it))).collect();
        let actions = changed.iter().map(|it| action(session, it)).collect();
        let diff = RemoteDiff::change(comment(*count, &changed), changes, actions);
        let first = steps.iter().find_map(|step| step.after.as_ref()).or(upset_by.as_ref());
        Ok(unless_preceded(diff, first.map(|id| format!("the change to {id}")).as_deref()))
    }

    async fn apply(
        &self,
        Observed { session, count, steps, .. }: Self::Observed,
        _: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let mut done = Vec::new();
        for step in steps {
            if let Some(application) = self.take(step, &session, actor).await? {
                actor.note_change(&application.id().to_string(), self.change(&application));
                done.push(application);
            }
        }
        // The next state may be about one of the new kinds.
        for application in &done {
            let began = Instant::now();
            while let Some(reason) = self.catalog(&session).unserved(application).await? {
                if began.elapsed() > SETTLING.min(actor.observer().remaining()) / 2 {
                    actor.observer().report_waiting(reason);
                }
                sleep(QUICK_POLL).await;
            }
        }
        let comment = comment(count, &Vec::from_iter(&done));
        Ok(Report { comment, changes: actor.noted_changes() })
    }
}
