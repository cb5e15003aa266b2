//! Every change that a state in the controller can make, as plain data, and how a plan announces it.

use std::path::PathBuf;

use saltmarsh_model::promise::Effect;
use saltmarsh_model::{Map, Outcome, Status, Value, url};

use crate::etcd::EtcdAction;
use crate::kubernetes::KubernetesAction;
use crate::{RemoteObserver, Result, host, http};

/// Stands in for generated contents, so that the host says what writing them would replace.
const PLACEHOLDER: &[u8] = b"\0contents that saltmarsh has yet to generate\0";

#[derive(Clone, Debug)]
pub enum RemoteAction {
    Etcd(EtcdAction),
    Kubernetes(KubernetesAction),
    /// A request whose method may change something.
    Http(Box<http::Request>),
    Host(HostState),
    Write(FileWrite),
    Save(crate::ControllerWrite),
    /// The plan permits it, but only the state's `apply` can tell whether it is needed, as with
    /// the clean-up after a failure.
    IfNeeded(Box<RemoteAction>),
}

/// A host state, such as `service.running`, as part of a state in the controller.
#[derive(Clone, Debug)]
pub struct HostState {
    pub function: &'static str,
    pub arguments: Map,
    /// Whether the later states of a dry run see its effects.
    pub carry: bool,
    /// What it may have to do as well, after an earlier state that a dry run cannot foresee.
    pub may_also: Vec<Effect>,
}

#[derive(Clone, Debug)]
pub struct FileWrite {
    pub path: PathBuf,
    /// Arguments of `file.managed`, for its owner, mode and folders.
    pub placement: Map,
    /// For contents that only a real run can know: where they come from, such as "a new root".
    /// A plan holds the state to this, in place of the contents.
    pub origin: Option<String>,
    /// Generated ones are `None` until [`RemoteAction::with_contents`].
    pub contents: Option<Vec<u8>>,
}

/// What a dry run says of a state's actions.
#[derive(Default)]
pub struct Announcement {
    pub effects: Vec<Effect>,
    /// The first host state whose outcome cannot be known yet.
    pub undecided: Option<Outcome>,
}

impl HostState {
    pub fn new(function: &'static str, arguments: Map) -> Self {
        Self { function, arguments, carry: true, may_also: Vec::new() }
    }
}

impl FileWrite {
    pub(crate) fn arguments(&self) -> Map {
        self.placement.clone().with("name", host::shown(&self.path))
    }

    /// The arguments with which a dry run of `file.managed` shows this write.
    pub(crate) fn forecast_arguments(&self) -> Map {
        let contents = self.contents.clone().unwrap_or_else(|| PLACEHOLDER.to_vec());
        self.arguments().with("contents", Value::Bytes(contents)).with("show_changes", false)
    }
}

impl RemoteAction {
    #[must_use]
    pub fn if_needed(self) -> Self {
        Self::IfNeeded(Box::new(self))
    }

    /// Gives a generated file its contents. Any other action stays as it is.
    #[must_use]
    pub fn with_contents(self, contents: Vec<u8>) -> Self {
        match self {
            Self::Write(file @ FileWrite { contents: None, .. }) => {
                Self::Write(FileWrite { contents: Some(contents), ..file })
            }
            other => other,
        }
    }

    /// What the controller checks against a promise. The runner checks what happens on the host.
    pub fn effects(&self) -> Vec<Effect> {
        match self {
            Self::Etcd(action) => action.effects(),
            Self::Kubernetes(action) => vec![action.effect()],
            Self::Http(request) => {
                let subject =
                    format!("request to {}", url::without_secrets(&request.url.to_string()));
                vec![Effect::new(subject, "send", format!("{request:?}"))]
            }
            Self::Write(FileWrite { path, origin: Some(origin), .. }) => {
                vec![Effect::new(format!("the source of {}", path.display()), "use", origin)]
            }
            Self::Save(file) => vec![file.effect()],
            Self::Host(_) | Self::Write(_) => Vec::new(),
            Self::IfNeeded(action) => action.effects(),
        }
    }
}

impl Announcement {
    /// Stands in for performing `actions` in a dry run. With `carry`, later states see them.
    pub async fn of(
        actions: &[RemoteAction],
        host: &dyn RemoteObserver,
        carry: bool,
    ) -> Result<Self> {
        let mut announcement = Self::default();
        for action in actions {
            match action {
                RemoteAction::IfNeeded(action) => announcement.add(action, host, false).await?,
                action => announcement.add(action, host, carry).await?,
            }
        }
        Ok(announcement)
    }

    async fn add(
        &mut self,
        action: &RemoteAction,
        host: &dyn RemoteObserver,
        carry: bool,
    ) -> Result<()> {
        match action {
            // The pods of a plan may have been replaced by the time that it is applied.
            RemoteAction::Kubernetes(KubernetesAction::Evict { .. }) => {
                self.effects.extend(action.effects().into_iter().map(Effect::with_any_goal));
            }
            _ => self.effects.extend(action.effects()),
        }
        match action {
            RemoteAction::Host(state) => {
                let (arguments, carry) = (state.arguments.clone(), carry && state.carry);
                let effects = self.forecast(host, state.function, arguments, carry).await?;
                self.effects.extend(effects.into_iter().chain(state.may_also.iter().cloned()));
            }
            RemoteAction::Write(file) if file.origin.is_none() => {
                let effects = self.forecast(host, "file.managed", file.forecast_arguments(), carry);
                let effects = effects.await?;
                self.effects.extend(effects);
            }
            RemoteAction::Write(file) => {
                let write = self.forecast(host, "file.managed", file.forecast_arguments(), false);
                let write = write.await?;
                // The new contents may equal the old, which leaves only the owner and mode to set.
                let access = file.arguments().with("create", false);
                let access = self.forecast(host, "file.managed", access, false).await?;
                self.effects.extend(write.into_iter().map(Effect::with_any_goal).chain(access));
                if carry {
                    host.note_unforeseen().await?;
                }
            }
            _ => {}
        }
        if let Some(overlay) = host.overlay().filter(|_| carry) {
            overlay.record(action);
        }
        Ok(())
    }

    async fn forecast(
        &mut self,
        host: &dyn RemoteObserver,
        function: &str,
        arguments: Map,
        carry: bool,
    ) -> Result<Vec<Effect>> {
        let (outcome, effects) = host.forecast_effects(function, arguments, carry).await?;
        if outcome.status == Status::Undecided {
            self.undecided.get_or_insert(outcome);
        }
        Ok(effects)
    }
}

impl From<EtcdAction> for RemoteAction {
    fn from(action: EtcdAction) -> Self {
        Self::Etcd(action)
    }
}

impl From<KubernetesAction> for RemoteAction {
    fn from(action: KubernetesAction) -> Self {
        Self::Kubernetes(action)
    }
}

impl From<HostState> for RemoteAction {
    fn from(state: HostState) -> Self {
        Self::Host(state)
    }
}
