//! Server-side apply of one object: first as a dry run, and then for real.

use saltmarsh_model::promise::Effect;
use saltmarsh_model::{Digest, Failure};
use serde_json::Value;

use super::comparison::{Difference, essence, share};
use super::{
    Address, ApiSession, Catalog, Intent, Manifest, ObjectId, cannot, explain, failure, secret,
};
use crate::{ReadWrite, Result};

/// How often the object may change between the look at it and the dry run.
const MAX_LOOKS: usize = 20;

#[derive(Clone, Debug)]
pub struct Applier {
    pub manager: String,
    /// Takes fields from other managers.
    pub force: bool,
}

/// One object that is to be created or updated.
#[derive(Clone, Debug)]
pub struct Application {
    address: Address,
    manifest: Manifest,
    applier: Applier,
    /// The UID and the resourceVersion of the object that the dry run saw.
    base: Option<(Value, Value)>,
    difference: Digest,
    /// A unified diff, without secrets. It is empty if only the fields' managers change.
    pub diff: String,
}

/// Why an object cannot be applied now.
pub struct Refusal {
    pub failure: Failure,
    /// The object as it was written, for a plan to show if an earlier step may remove the cause.
    pub unchecked: Box<Application>,
    /// What the server misses, in its own words.
    lack: Option<String>,
}

impl Applier {
    fn intent(&self, id: ObjectId, manifest: &Manifest) -> Intent {
        let goal = Digest::of(format!("{} {} {}", self.manager, self.force, manifest.body));
        Intent { id, goal: Some(goal), defines: manifest.defines() }
    }
}

impl Refusal {
    /// Whether it may be for want of what `earlier` brings.
    pub fn may_end_with(&self, earlier: &Intent) -> bool {
        let id = self.unchecked.id();
        let is_edge = |letter: char| letter.is_whitespace() || "\"/,".contains(letter);
        let mut words = self.lack.iter().flat_map(|lack| lack.split(is_edge));
        earlier.defines_kind_of(id)
            || !earlier.is_deletion()
                && words.any(|word| word.trim_end_matches(':') == earlier.id.name)
    }
}

impl Application {
    pub fn id(&self) -> &ObjectId {
        &self.address.id
    }

    pub fn verb(&self) -> &'static str {
        if self.base.is_some() { "update" } else { "create" }
    }

    pub fn intent(&self) -> Intent {
        self.applier.intent(self.id().clone(), &self.manifest)
    }

    /// It is held to the change that was shown, and not to the rest of the object.
    pub(super) fn effect(&self, server: &str) -> Effect {
        let goal = format!("{server} {:?}", self.intent().goal);
        let effect = Effect::new(self.id().to_string(), self.verb(), goal);
        Effect { before: self.base.is_some().then_some(self.difference), ..effect }
    }

    /// With a base, the server refuses if the object is no longer that.
    async fn send<R>(&self, session: &ApiSession<R>, dry_run: bool) -> kube::Result<Value> {
        let Applier { manager, force } = &self.applier;
        let dry_run = if dry_run { "&dryRun=All" } else { "" };
        let path = &self.address.path;
        let path =
            format!("{path}?fieldManager={manager}&force={force}&fieldValidation=Strict{dry_run}");
        let mut body = self.manifest.body.clone();
        if let Some((uid, version)) = self.base.clone() {
            (body["metadata"]["uid"], body["metadata"]["resourceVersion"]) = (uid, version);
        }
        session.send("PATCH", &path, "apply-patch+yaml", &body).await
    }

    pub(super) async fn request(&self, session: &ApiSession<ReadWrite>) -> kube::Result<()> {
        self.send(session, false).await.map(drop)
    }

    pub(super) fn explain(&self, error: kube::Error, live: &Value) -> Failure {
        let advice = match is_shared(&error) {
            true => {
                "\nanother manager has set that; leave it out of the manifest, or take it over with `force_conflicts: true`"
            }
            false => "",
        };
        let mut message = explain(&error);
        if self.id().is_core("Secret") {
            message = secret::scrub(&message, &[&self.manifest.body, live]);
        }
        failure(&error, format!("cannot apply {}: {message}{advice}", self.id()))
    }
}

/// Whether another manager has a field.
fn is_shared(error: &kube::Error) -> bool {
    let kube::Error::Api(status) = error else { return false };
    status.details.iter().flat_map(|it| &it.causes).any(|it| it.reason == "FieldManagerConflict")
}

/// Whether the object has changed since it was read.
pub(super) fn is_outdated(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 409) && !is_shared(error)
}

fn lack(error: &kube::Error) -> Option<String> {
    let kube::Error::Api(status) = error else { return None };
    let cause = status.message.split_once("forbidden: ").map_or(&*status.message, |it| it.1);
    (matches!(status.code, 403 | 404) && cause.contains(" found")).then(|| cause.to_owned())
}

impl Catalog<'_> {
    pub async fn intent(&mut self, manifest: &Manifest, applier: &Applier) -> Result<Intent> {
        let id = self.locate(manifest).await?.map_or_else(|| self.guess(manifest), |it| it.id);
        Ok(applier.intent(id, manifest))
    }

    /// What the server would do with `manifest`: `None` if nothing.
    pub async fn preview(
        &mut self,
        manifest: &Manifest,
        applier: &Applier,
    ) -> Result<std::result::Result<Option<Application>, Refusal>> {
        let located = self.locate(manifest).await?;
        let is_served = located.is_some();
        let mut application = Application {
            address: located.unwrap_or(Address { id: self.guess(manifest), path: String::new() }),
            manifest: manifest.clone(),
            applier: applier.clone(),
            base: None,
            difference: Digest::of(""),
            diff: String::new(),
        };
        let refuse = |mut unchecked: Application, failure, lack| {
            let written = &manifest.body;
            unchecked.diff = Difference::between(None, written, written, manifest).shown();
            Ok(Err(Refusal { failure, unchecked: Box::new(unchecked), lack }))
        };
        let id = application.id().clone();
        if !is_served {
            let (kind, version) = (&id.kind, &manifest.api_version);
            let cause = format!("cannot apply {id}: the cluster has no kind {kind} in {version}");
            return refuse(application, Failure::missing(cause), None);
        }
        for _ in 0..MAX_LOOKS {
            let live = self.session.get(&application.address.path).await;
            let live = live.map_err(cannot(&format!("read {id}")))?;
            let metadata = live.as_ref().map(|live| &live["metadata"]);
            if metadata.is_some_and(|it| !it["deletionTimestamp"].is_null()) {
                return Err(Failure::new(format!("cannot apply {id}: it is being deleted")));
            }
            // A Node is its kubelet's to make. One made here would be a machine that is not there.
            if live.is_none() && id.is_core("Node") {
                return Err(Failure::missing(format!("there is no node {}", id.name)));
            }
            application.base =
                metadata.map(|it| (it["uid"].clone(), it["resourceVersion"].clone()));
            match self.rehearse(&application, live.as_ref()).await {
                Ok(None) => return Ok(Ok(None)),
                Ok(Some(found)) => {
                    let (difference, diff) = (found.digest(), found.shown());
                    return Ok(Ok(Some(Application { difference, diff, ..application })));
                }
                Err(error) if is_outdated(&error) => {}
                Err(error) => {
                    let lack = lack(&error);
                    let mut failure = application.explain(error, &live.unwrap_or_default());
                    if lack.is_some() {
                        failure = Failure::missing(failure.message);
                    }
                    return refuse(application, failure, lack);
                }
            }
        }
        Err(Failure::new(format!("cannot apply {id}: another client keeps changing it")))
    }

    async fn rehearse(
        &self,
        application: &Application,
        live: Option<&Value>,
    ) -> kube::Result<Option<Difference>> {
        let Application { manifest, applier: Applier { manager, .. }, .. } = application;
        let new = application.send(self.session, true).await?;
        // Only a field that is ours goes when it leaves the manifest, so the share counts too.
        if live.is_some_and(|live| {
            essence(live, manifest) == essence(&new, manifest)
                && share(live, manager) == share(&new, manager)
        }) {
            return Ok(None);
        }
        // This answer is only to tell what is random, so it need not be about the same version.
        let again = Application { base: None, ..application.clone() };
        let again = again.send(self.session, true).await?;
        let is_same_version =
            again["metadata"]["resourceVersion"] == new["metadata"]["resourceVersion"];
        Ok(Some(Difference::between(
            live,
            &new,
            if is_same_version { &again } else { &new },
            manifest,
        )))
    }

    /// Why the kind that `application` has defined cannot be used yet, if it defines one.
    pub async fn unserved(&mut self, application: &Application) -> Result<Option<String>> {
        let Some((group, kind)) = application.manifest.defines() else { return Ok(None) };
        let id = application.id();
        let live = self.session.get(&application.address.path).await;
        let live = live.map_err(cannot(&format!("read {id}")))?.unwrap_or_default();
        let mut conditions = live["status"]["conditions"].as_array().into_iter().flatten();
        if let Some(clash) =
            conditions.find(|it| it["type"] == "NamesAccepted" && it["status"] == "False")
        {
            let cause = clash["message"].as_str().unwrap_or_default();
            return Err(Failure::new(format!("the cluster does not accept {id}: {cause}")));
        }
        let versions = live["spec"]["versions"].as_array().into_iter().flatten();
        for version in
            versions.filter(|it| it["served"] == true).filter_map(|it| it["name"].as_str())
        {
            let probe = Manifest::named(&format!("{group}/{version}"), &kind, "any");
            if self.locate(&probe.map_err(Failure::new)?).await?.is_none() {
                return Ok(Some(format!("the cluster does not serve {kind} yet")));
            }
        }
        Ok(None)
    }
}
