//! An object as its author wrote it, before any server has seen it.

use std::fmt;

use serde_json::{Value, json};

use super::{is_name, secret, yaml};

/// What an object that was exported from a cluster has, but that is not its author's to set.
pub(super) const SERVER_FIELDS: [&str; 6] =
    ["managedFields", "resourceVersion", "uid", "creationTimestamp", "generation", "selfLink"];

/// Its `Debug` leaves the body out, as that may be a Secret.
#[derive(Clone)]
pub struct Manifest {
    /// With the namespace that the manifest itself names.
    pub id: ObjectId,
    pub(super) api_version: String,
    pub(super) body: Value,
}

/// One object, in whichever version of its API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectId {
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectId {
    pub fn is_core(&self, kind: &str) -> bool {
        self.group.is_empty() && self.kind == kind
    }

    pub fn is_definition(&self) -> bool {
        self.group == "apiextensions.k8s.io" && self.kind == "CustomResourceDefinition"
    }

    /// Whether other objects can exist only while this one does.
    pub fn holds_others(&self) -> bool {
        self.is_core("Namespace") || self.is_definition()
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.kind)?;
        // Custom kinds may share their name with any other.
        if self.group.contains('.') && !self.group.ends_with(".k8s.io") {
            write!(out, ".{}", self.group)?;
        }
        match &self.namespace {
            Some(namespace) => write!(out, " {namespace}/{}", self.name),
            None => write!(out, " {}", self.name),
        }
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(out)
    }
}

impl Manifest {
    /// The objects in YAML or JSON text.
    pub fn parse(text: &str) -> Result<Vec<Self>, String> {
        let mut documents = yaml::documents(text)?;
        documents.retain(|document| !document.is_null());
        if documents.is_empty() {
            return Err("there is no object in it".into());
        }
        Self::of(documents)
    }

    /// A `List` stands for its items.
    pub fn of(documents: Vec<Value>) -> Result<Vec<Self>, String> {
        let mut objects = Vec::new();
        documents.into_iter().for_each(|document| flatten(document, &mut objects));
        let read = |(place, object)| {
            Self::read(object).map_err(|cause| format!("object {}: {cause}", place + 1))
        };
        objects.into_iter().enumerate().map(read).collect()
    }

    /// An object of which only the name is known.
    pub fn named(api_version: &str, kind: &str, name: &str) -> Result<Self, String> {
        Self::read(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}))
    }

    fn read(mut body: Value) -> Result<Self, String> {
        if !body.is_object() {
            return Err("it is not a mapping".into());
        }
        let required = |value: &Value, field: &str| match value.as_str() {
            Some(text) if !text.is_empty() => Ok(text.to_owned()),
            _ => Err(format!("`{field}` is missing, or is not text")),
        };
        let api_version = required(&body["apiVersion"], "apiVersion")?;
        let kind = required(&body["kind"], "kind")?;
        let name = required(&body["metadata"]["name"], "metadata.name")?;
        if api_version.split('/').count() > 2 || !api_version.split('/').all(is_name) {
            return Err(format!("`{api_version}` is not an API version, such as `apps/v1`"));
        }
        if name.contains(['/', '%']) || name == "." || name == ".." {
            return Err(format!("`{name}` cannot be the name of an object"));
        }
        let namespace = match &body["metadata"]["namespace"] {
            Value::Null => None,
            Value::String(text) if text.is_empty() => None,
            Value::String(text) if is_name(text) => Some(text.clone()),
            _ => return Err("`metadata.namespace` is not the name of a namespace".into()),
        };
        if let Some(metadata) = body["metadata"].as_object_mut() {
            metadata.retain(|key, _| key != "namespace" && !SERVER_FIELDS.contains(&key.as_str()));
        }
        let group = api_version.split_once('/').map_or("", |(group, _)| group).to_owned();
        let id = ObjectId { group, kind, namespace, name };
        if id.is_core("Secret") {
            secret::normalize(&mut body).map_err(|cause| format!("{id}: {cause}"))?;
        }
        Ok(Self { id, api_version, body })
    }

    /// The group and the kind that it adds to a cluster, if it is a CustomResourceDefinition.
    pub(super) fn defines(&self) -> Option<(String, String)> {
        let spec = Some(&self.body["spec"]).filter(|_| self.id.is_definition())?;
        Some((spec["group"].as_str()?.into(), spec["names"]["kind"].as_str()?.into()))
    }
}

pub(super) fn flatten(mut document: Value, objects: &mut Vec<Value>) {
    let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
        && document["metadata"]["name"].is_null();
    match document.get_mut("items").filter(|_| is_list) {
        Some(Value::Array(items)) => items.drain(..).for_each(|item| flatten(item, objects)),
        Some(Value::Null) => {}
        _ => objects.push(document),
    }
}
