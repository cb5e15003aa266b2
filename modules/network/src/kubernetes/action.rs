//! Changes to a Kubernetes cluster.

use saltmarsh_model::action_log::Completion;
use saltmarsh_model::promise::Effect;

use super::eviction::progress_after;
use super::{ApiSession, Evictee, Progress, Removal, cannot};
use crate::{ReadWrite, Reply, Result, ServerResult};

#[derive(Clone, Debug)]
pub enum KubernetesAction {
    SetCordoned {
        server: String,
        node: String,
        cordoned: bool,
    },
    /// Asks once. Without a pod, it stands for those that may yet reach the node.
    Evict {
        node: String,
        pod: Option<Box<Evictee>>,
        removal: Removal,
    },
}

impl KubernetesAction {
    pub(crate) fn effect(&self) -> Effect {
        match self {
            Self::SetCordoned { server, node, cordoned } => {
                let effect = Effect::new(format!("node {node}"), cordon_verb(*cordoned), server);
                effect.replacing([u8::from(!cordoned)])
            }
            Self::Evict { node, pod, .. } => {
                let uid = pod.as_ref().and_then(|it| it.pod.metadata.uid.clone());
                Effect::new(format!("the pods on node {node}"), "evict", uid.unwrap_or_default())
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
            _ => effect,
        }
    }

    pub(crate) async fn perform(
        &self,
        session: &ApiSession<ReadWrite>,
    ) -> (ServerResult<Reply>, Completion) {
        let (reply, completion) = match self {
            Self::SetCordoned { node, cordoned, .. } => {
                let answer = session.request_cordon(node, *cordoned).await;
                let completion = completion_of(&answer);
                (explained(answer, *cordoned).map(|()| Reply::Done), completion)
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
        };
        (reply.map_err(Into::into), completion)
    }
}

impl ApiSession<ReadWrite> {
    pub async fn set_cordoned(&self, node: &str, cordoned: bool) -> Result<()> {
        explained(self.request_cordon(node, cordoned).await, cordoned)
    }

    async fn request_cordon(&self, node: &str, cordoned: bool) -> kube::Result<()> {
        match cordoned {
            true => self.nodes().cordon(node).await.map(drop),
            false => self.nodes().uncordon(node).await.map(drop),
        }
    }
}

fn cordon_verb(cordoned: bool) -> &'static str {
    if cordoned { "cordon" } else { "uncordon" }
}

fn explained(answer: kube::Result<()>, cordoned: bool) -> Result<()> {
    answer.map_err(cannot(&format!("{} the node", cordon_verb(cordoned))))
}

fn completion_of(answer: &kube::Result<()>) -> Completion {
    match answer {
        Ok(()) => Completion::Done,
        Err(kube::Error::Api(refusal)) if refusal.code < 500 => Completion::NoChange,
        Err(_) => Completion::Uncertain,
    }
}
