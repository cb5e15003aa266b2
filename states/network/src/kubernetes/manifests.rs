//! The arguments that say which objects a state is about, and in which cluster.

use std::path::PathBuf;
use std::sync::Arc;

use saltmarsh_model::arguments::{ArgumentError, Url};
use saltmarsh_model::{Failure, FailureKind, Map, Value, arguments};
use saltmarsh_network_modules::kubernetes::{ApiSession, Manifest};
use saltmarsh_network_modules::{RemoteObserver, Result};

use super::{Access, Name};

arguments! {
    pub struct Manifests {
        /// A file of manifests, as `file.managed` takes it. Of a list, the first that exists is used.
        source: Option<Url<Value>>,
        /// The hash that the source must have. An http or https source needs it, or `skip_verify`.
        source_hash: Option<Url>,
        /// The name to look for in a file of hashes, if not the source's.
        source_hash_name: Option<String>,
        /// Does not check `source_hash`.
        skip_verify: Option<bool>,
        /// Manifests as text: one or more YAML documents, or a `List`.
        contents: Option<String>,
        /// Manifests as mappings.
        objects: Option<Vec<Map>>,
        /// `jinja` renders `source` or `contents` as a template.
        template: Option<String>,
        /// A mapping holds variables for the template. Text names the kubeconfig's context.
        context: Option<Value>,
        /// Variables for the template, unless `context` has them.
        defaults: Option<Map>,
        /// The namespace of the objects that have one, if not the context's.
        namespace: Option<Name>,
        /// A file on the host. By default `$KUBECONFIG`, or else the first that exists of
        /// ~/.kube/config, /etc/kubernetes/admin.conf, and those of k3s and RKE2.
        kubeconfig: Option<PathBuf>,
        /// The kubeconfig's context, for a state whose `context` holds variables.
        kube_context: Option<String>,
    }
}

impl Manifests {
    /// `other` is a further argument that may stand in for the manifests, and whether it is given.
    pub fn validate(&self, other: Option<(&str, bool)>) -> std::result::Result<(), ArgumentError> {
        let (has_source, has_text) = (self.source.is_some(), self.contents.is_some());
        let ways =
            [("source", has_source), ("contents", has_text), ("objects", self.objects.is_some())];
        let ways = Vec::from_iter(ways.into_iter().chain(other));
        let given = Vec::from_iter(ways.iter().filter(|way| way.1).map(|way| way.0));
        if given.len() != 1 {
            let all = Vec::from_iter(ways.iter().map(|(name, _)| format!("`{name}`"))).join(", ");
            let message = format!("give exactly one of {all}");
            return Err(ArgumentError::new(given.last().unwrap_or(&"name"), message));
        }
        let is_template = self.template.is_some();
        let context = self.context.as_ref();
        for (argument, is_given, is_allowed, rule) in [
            ("source_hash", self.source_hash.is_some(), has_source, "needs `source`"),
            ("source_hash_name", self.source_hash_name.is_some(), has_source, "needs `source`"),
            ("skip_verify", self.skip_verify.is_some(), has_source, "needs `source`"),
            ("template", is_template, has_source || has_text, "needs `source` or `contents`"),
            ("template", is_template, self.template.as_deref() == Some("jinja"), "must be `jinja`"),
            ("defaults", self.defaults.is_some(), is_template, "needs `template`"),
            ("context", self.variables().is_some(), is_template, "with variables needs `template`"),
            (
                "context",
                context.is_some_and(|it| it.as_map().is_none()),
                context.and_then(Value::as_str).is_some() && self.kube_context.is_none(),
                "must be a mapping of variables, or else be the only name of a kubeconfig's context",
            ),
        ] {
            if is_given && !is_allowed {
                return Err(ArgumentError::new(argument, format!("`{argument}` {rule}")));
            }
        }
        let refuse = |cause| ArgumentError::new(given[0], format!("`{}`: {cause}", given[0]));
        self.inline().transpose().map(drop).map_err(refuse)
    }

    fn variables(&self) -> Option<&Map> {
        self.context.as_ref().and_then(Value::as_map)
    }

    /// Those that can be read from the arguments alone.
    fn inline(&self) -> Option<std::result::Result<Vec<Manifest>, String>> {
        if let Some(objects) = &self.objects {
            let objects: serde_json::Result<_> = objects.iter().map(serde_json::to_value).collect();
            return Some(objects.map_err(|error| error.to_string()).and_then(Manifest::of));
        }
        self.contents.as_deref().filter(|_| self.template.is_none()).map(Manifest::parse)
    }

    /// Namespaces and definitions of kinds come first. The others keep their order.
    pub async fn read(&self, host: &dyn RemoteObserver) -> Result<Vec<Manifest>> {
        let manifests = self.parse(host).await;
        let may_hold_secret = match &manifests {
            Ok(manifests) => manifests.iter().any(|manifest| manifest.id.is_core("Secret")),
            // Even a plan that fails has the hash of a source that it has read.
            Err(failure) => failure.kind != FailureKind::Missing,
        };
        if may_hold_secret {
            host.note_secret();
        }
        let mut manifests = manifests?;
        manifests.sort_by_key(|manifest| !manifest.id.holds_others());
        Ok(manifests)
    }

    async fn parse(&self, host: &dyn RemoteObserver) -> Result<Vec<Manifest>> {
        let manifests = match self.inline() {
            Some(manifests) => manifests,
            None => String::from_utf8(host.read_source(self.of_file()).await?)
                .map_err(|_| "they are not UTF-8".to_owned())
                .and_then(|text| Manifest::parse(&text)),
        };
        manifests.map_err(|cause| Failure::new(format!("cannot read the manifests: {cause}")))
    }

    /// As arguments of `file.managed`.
    fn of_file(&self) -> Map {
        Map::new()
            .with("source", self.source.clone().map(|it| it.0))
            .with("source_hash", self.source_hash.clone().map(|it| it.0))
            .with("source_hash_name", self.source_hash_name.clone())
            .with("skip_verify", self.skip_verify)
            .with("contents", self.contents.clone())
            .with("template", self.template.clone())
            .with("context", self.variables().cloned())
            .with("defaults", self.defaults.clone())
    }

    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_ref().map(|name| name.0.as_str())
    }

    pub async fn open(&self, host: &Arc<dyn RemoteObserver>) -> Result<ApiSession> {
        let named = self.context.as_ref().and_then(Value::as_str).map(str::to_owned);
        let context = self.kube_context.clone().or(named);
        Access { kubeconfig: self.kubeconfig.clone(), context }.open(Arc::clone(host)).await
    }
}

/// Such as "create ConfigMap shop/a, ConfigMap shop/b", or "create 9 objects".
pub fn listed(verb: &str, objects: &[String]) -> Option<String> {
    match objects.len() {
        0 => None,
        1..=3 => Some(format!("{verb} {}", objects.join(", "))),
        count => Some(format!("{verb} {count} objects")),
    }
}
