//! A node's cordon and taints. Each write names the version that it was worked out from.

use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Digest, Failure};
use serde_json::{Value, json};

use super::application::is_outdated;
use super::{ApiSession, Intent, ObjectId, cannot};
use crate::{ReadWrite, Result};

const REASON: &str = "saltmarsh/cordon-reason";
const CORDON_MANAGER: &str = "saltmarsh-cordon";
const TAINT_MANAGER: &str = "saltmarsh-taint";
/// Each lost race is another client's success, so this many are not lost in a row.
const MAX_RACES: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cordon {
    pub is_set: bool,
    /// When it is set: what for. When it is lifted: the only reason that it may have.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaintEffect(&'static str);

/// Makes the node's taints with this key, and this effect if one is given, into `wanted`.
#[derive(Clone, Debug)]
pub struct TaintEdit {
    pub node: String,
    pub key: String,
    pub effect: Option<TaintEffect>,
    /// For a removal, the only value to remove.
    pub value: Option<String>,
    pub wanted: bool,
}

pub struct NodeView(Value);

impl TaintEffect {
    pub fn evicts(self) -> bool {
        self.0 == "NoExecute"
    }
}

impl FromArgument for TaintEffect {
    fn kind() -> String {
        "NoSchedule, PreferNoSchedule or NoExecute".into()
    }

    fn from_argument(value: &saltmarsh_model::Value) -> std::result::Result<Self, String> {
        let mut known = ["NoSchedule", "PreferNoSchedule", "NoExecute"].into_iter();
        known.find(|it| value.as_str() == Some(it)).map(Self).ok_or(expected(&Self::kind(), value))
    }
}

impl NodeView {
    pub fn cordon(&self) -> Cordon {
        let metadata = &self.0["metadata"];
        let is_set = self.0["spec"]["unschedulable"] == true;
        // kubectl leaves the annotation behind, so it counts only while the cordon is still ours.
        let mut managers = metadata["managedFields"].as_array().into_iter().flatten();
        let is_anothers = managers.any(|it| {
            it["manager"] != CORDON_MANAGER
                && it["fieldsV1"]["f:spec"]["f:unschedulable"].is_object()
        });
        let reason = metadata["annotations"][REASON].as_str().filter(|_| is_set && !is_anothers);
        Cordon { is_set, reason: reason.map(str::to_owned) }
    }

    fn taints(&self) -> Vec<Value> {
        self.0["spec"]["taints"].as_array().cloned().unwrap_or_default()
    }
}

impl Cordon {
    /// Whether this, as a wish, calls for a change to `now`.
    pub fn would_change(&self, now: &Self) -> bool {
        self.is_set != now.is_set
            && (self.is_set || self.reason.is_none() || self.reason == now.reason)
    }
}

impl TaintEdit {
    /// The taints that it is about, as kubectl writes them.
    pub fn found_on(&self, node: &NodeView) -> Vec<String> {
        node.taints().iter().filter(|taint| self.is_about(taint)).map(written).collect()
    }

    /// What [`Self::found_on`] is to give.
    pub fn goal(&self) -> Vec<String> {
        self.taint().iter().map(written).collect()
    }

    pub fn intent(&self) -> Intent {
        let (namespace, name) = (Some(self.node.clone()), self.key.clone());
        let id = ObjectId { group: String::new(), kind: "taint".into(), namespace, name };
        Intent { id, goal: self.wanted.then(|| Digest::of(self.goal().concat())), defines: None }
    }

    fn taint(&self) -> Option<Value> {
        let effect = self.effect.filter(|_| self.wanted)?;
        Some(
            json!({"key": self.key, "effect": effect.0, "value": self.value.as_deref().unwrap_or("")}),
        )
    }

    fn is_about(&self, taint: &Value) -> bool {
        let has_value = |value| taint["value"].as_str().unwrap_or_default() == value;
        taint["key"] == *self.key
            && self.effect.is_none_or(|effect| taint["effect"] == effect.0)
            && (self.wanted || self.value.as_deref().is_none_or(has_value))
    }

    fn patch(&self, node: &NodeView) -> Value {
        let others = node.taints().into_iter().filter(|taint| !self.is_about(taint));
        json!({"spec": {"taints": Vec::from_iter(others.chain(self.taint()))}})
    }
}

fn written(taint: &Value) -> String {
    let [key, value, effect] =
        ["key", "value", "effect"].map(|it| taint[it].as_str().unwrap_or(""));
    format!("{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })
}

fn path(node: &str) -> String {
    format!("/api/v1/nodes/{node}")
}

pub fn no_node(name: &str) -> Failure {
    Failure::missing(format!("there is no node {name}"))
}

impl<R> ApiSession<R> {
    pub async fn node(&self, name: &str) -> Result<Option<NodeView>> {
        Ok(self.get(&path(name)).await.map_err(cannot("read the node"))?.map(NodeView))
    }

    /// Has the server check the edit, without storing it.
    pub async fn check_taint(&self, edit: &TaintEdit, node: &NodeView) -> Result<()> {
        let path = format!("{}?dryRun=All", path(&edit.node));
        let answer = self.send("PATCH", &path, "merge-patch+json", &edit.patch(node)).await;
        answer.map(drop).map_err(cannot("change the node's taints"))
    }
}

impl ApiSession<ReadWrite> {
    /// False if the node no longer calls for it.
    pub(super) async fn request_cordon(&self, node: &str, wish: &Cordon) -> kube::Result<bool> {
        let reason = wish.reason.as_ref().filter(|_| wish.is_set);
        let patch = json!({
            "metadata": {"annotations": {REASON: reason}},
            "spec": {"unschedulable": wish.is_set},
        });
        let patch = |now: &NodeView| wish.would_change(&now.cordon()).then(|| patch.clone());
        self.edit_node(node, CORDON_MANAGER, patch).await
    }

    /// False if the taints that it is about are no longer `found`.
    pub(super) async fn request_taint(
        &self,
        edit: &TaintEdit,
        found: &[String],
    ) -> kube::Result<bool> {
        let patch = |now: &NodeView| (edit.found_on(now) == found).then(|| edit.patch(now));
        self.edit_node(&edit.node, TAINT_MANAGER, patch).await
    }

    async fn edit_node(
        &self,
        name: &str,
        manager: &str,
        patch: impl Fn(&NodeView) -> Option<Value>,
    ) -> kube::Result<bool> {
        for _ in 0..MAX_RACES {
            let Some(node) = self.get(&path(name)).await?.map(NodeView) else { break };
            let Some(mut patch) = patch(&node) else { break };
            patch["metadata"]["resourceVersion"] = node.0["metadata"]["resourceVersion"].clone();
            let path = format!("{}?fieldManager={manager}", path(name));
            match self.send("PATCH", &path, "merge-patch+json", &patch).await {
                Err(error) if is_outdated(&error) => {}
                answer => return answer.map(|_| true),
            }
        }
        Ok(false)
    }
}
