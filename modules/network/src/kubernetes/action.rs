//! Changes to a Kubernetes cluster.

use saltmarsh_model::action_log::Completion;
use saltmarsh_model::promise::Effect;

use super::application::is_outdated;
use super::eviction::progress_after;
use super::{
    ApiSession, Application, Cordon, Doomed, Evictee, Intent, Progress, Removal, TaintEdit, cannot,
    no_node,
};
use crate::{ReadWrite, Reply, Result, ServerResult};

#[derive(Clone, Debug)]
pub enum KubernetesAction {
    SetCordoned {
        server: String,
        node: String,
        cordon: Cordon,
    },
    /// Asks once. Without a pod, it stands for those that may yet reach the node.
    Evict {
        node: String,
        pod: Option<Box<Evictee>>,
        removal: Removal,
    },
    EditTaints {
        server: String,
        edit: TaintEdit,
        /// The taints that it replaces.
        found: Vec<String>,
    },
    Apply {
        server: String,
        object: Box<Application>,
    },
    /// Asks, and does not wait.
    Delete {
        server: String,
        object: Box<Doomed>,
    },
}

impl KubernetesAction {
    pub(crate) fn effect(&self) -> Effect {
        match self {
            Self::SetCordoned { server, node, cordon: Cordon { is_set, reason } } => {
                let goal = reason.as_ref().map_or(server.clone(), |it| format!("{server} {it}"));
                let effect = Effect::new(format!("node {node}"), cordon_verb(*is_set), goal);
                effect.replacing([u8::from(!is_set)])
            }
            Self::Evict { node, pod, .. } => {
                let uid = pod.as_ref().and_then(|it| it.pod.metadata.uid.clone());
                Effect::new(format!("the pods on node {node}"), "evict", uid.unwrap_or_default())
            }
            Self::EditTaints { server, edit, found } => {
                let subject = format!("taint {} of node {}", edit.key, edit.node);
                let verb = if edit.wanted { "set" } else { "remove" };
                let goal = format!("{server} {}", edit.goal().concat());
                Effect::new(subject, verb, goal).replacing(found.join(" "))
            }
            Self::Apply { server, object } => object.effect(server),
            Self::Delete { server, object } => {
                Effect::new(object.id().to_string(), "delete", server).replacing(&object.uid)
            }
        }
    }

    /// A plan speaks of all the pods on a node, but the log names each.
    pub(crate) fn log_entry(&self) -> Effect {
        let effect = self.effect();
        match self {
            Self::Evict { pod: Some(pod), .. } => {
                Effect { subject: format!("pod {pod}"), before: Some(effect.goal), ..effect }
            }
            // The log goes to the host, and a hash would allow guesses at a Secret.
            Self::Apply { object, .. } => Effect::new(effect.subject, object.verb(), ""),
            _ => effect,
        }
    }

    /// With its server.
    pub(crate) fn intent(&self) -> Option<(&str, Intent)> {
        match self {
            Self::SetCordoned { .. } | Self::Evict { .. } => None,
            Self::EditTaints { server, edit, .. } => Some((server, edit.intent())),
            Self::Apply { server, object } => Some((server, object.intent())),
            Self::Delete { server, object } => {
                Some((server, Intent::deletion(object.id().clone())))
            }
        }
    }

    pub(crate) async fn perform(
        &self,
        session: &ApiSession<ReadWrite>,
    ) -> (ServerResult<Reply>, Completion) {
        let (reply, completion) = match self {
            Self::SetCordoned { node, cordon, .. } => {
                let doing = format!("{} the node", cordon_verb(cordon.is_set));
                concluded(session.request_cordon(node, cordon).await, cannot(&doing))
            }
            Self::Evict { pod: Some(pod), removal, .. } => {
                let answer = session.request_removal(pod, removal).await;
                let completion = completion_of(&answer);
                let progress = answer.map(|()| Progress::Stopping);
                (
                    progress.or_else(|error| progress_after(error, pod)).map(Reply::Eviction),
                    completion,
                )
            }
            Self::Evict { pod: None, .. } => (Ok(Reply::Done), Completion::NoChange),
            Self::EditTaints { edit, found, .. } => concluded(
                session.request_taint(edit, found).await,
                cannot("change the node's taints"),
            ),
            Self::Apply { object, .. } => match object.request(session).await {
                Err(error) if is_outdated(&error) => (Ok(Reply::Conflict), Completion::NoChange),
                answer => {
                    concluded(answer.map(|()| true), |it| object.explain(it, &Default::default()))
                }
            },
            Self::Delete { object, .. } => match object.request(session).await {
                // It is gone, or another has its name.
                Err(kube::Error::Api(status))
                    if status.code == 404 || status.message.contains("UID in precondition") =>
                {
                    (Ok(Reply::Done), Completion::NoChange)
                }
                answer => {
                    concluded(answer.map(|()| true), cannot(&format!("delete {}", object.id())))
                }
            },
        };
        (reply.map_err(Into::into), completion)
    }
}

impl ApiSession<ReadWrite> {
    pub async fn set_cordoned(&self, node: &str, cordoned: bool) -> Result<()> {
        self.node(node).await?.ok_or_else(|| no_node(node))?;
        let answer = self.request_cordon(node, &Cordon { is_set: cordoned, reason: None }).await;
        answer.map(drop).map_err(cannot(&format!("{} the node", cordon_verb(cordoned))))
    }
}

fn cordon_verb(cordoned: bool) -> &'static str {
    if cordoned { "cordon" } else { "uncordon" }
}

/// `answer` is false if another client came first.
fn concluded(
    answer: kube::Result<bool>,
    explain: impl FnOnce(kube::Error) -> saltmarsh_model::Failure,
) -> (Result<Reply>, Completion) {
    let completion = completion_of(&answer);
    match answer {
        Ok(false) => (Ok(Reply::Conflict), Completion::NoChange),
        answer => (answer.map(|_| Reply::Done).map_err(explain), completion),
    }
}

fn completion_of<T>(answer: &kube::Result<T>) -> Completion {
    match answer {
        Ok(_) => Completion::Done,
        Err(kube::Error::Api(refusal)) if refusal.code < 500 => Completion::NoChange,
        Err(_) => Completion::Uncertain,
    }
}
