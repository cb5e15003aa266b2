//! Which kinds a cluster has, and at which URLs.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use saltmarsh_model::Failure;
use serde_json::Value;

use super::{ApiSession, Manifest, ObjectId, cannot};
use crate::Result;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Asks once for each version of an API, so a new one is needed to see a kind that was added.
pub struct Catalog<'a> {
    pub(super) session: &'a ApiSession,
    /// For objects that name none, if not the context's.
    namespace: Option<&'a str>,
    kinds: HashMap<String, Vec<Kind>>,
}

#[derive(Clone)]
struct Kind {
    api_version: String,
    name: String,
    plural: String,
    is_namespaced: bool,
}

/// Where an object is, or would be.
#[derive(Clone, Debug)]
pub struct Address {
    pub id: ObjectId,
    pub(super) path: String,
}

impl<'a> Catalog<'a> {
    pub fn new(session: &'a ApiSession, namespace: Option<&'a str>) -> Self {
        Self { session, namespace, kinds: HashMap::new() }
    }

    /// `None` if the cluster does not have its kind in its version.
    pub async fn locate(&mut self, manifest: &Manifest) -> Result<Option<Address>> {
        let kinds = self.kinds_of(&manifest.api_version).await?;
        let kind = kinds.into_iter().find(|kind| kind.name == manifest.id.kind);
        kind.map(|kind| self.address(&kind, &manifest.id)).transpose()
    }

    /// Also looks in the other versions of its group, as an object outlives the version that made
    /// it. `None` for a custom kind that the cluster does not have.
    pub async fn locate_in_any_version(&mut self, manifest: &Manifest) -> Result<Option<Address>> {
        let Manifest { id, api_version, .. } = manifest;
        if let Some(address) = self.locate(manifest).await? {
            return Ok(Some(address));
        }
        match self.search(&id.kind, Some(&id.group)).await?.first() {
            Some(kind) => self.address(kind, id).map(Some),
            // The group of a custom kind always has a dot.
            None if id.group.contains('.') => Ok(None),
            None => {
                Err(Failure::new(format!("Kubernetes has no kind {} in {api_version}", id.kind)))
            }
        }
    }

    /// For a kind whose group is not given. Those of the core group come first.
    pub async fn locate_by_kind(&mut self, kind: &str, name: &str) -> Result<Address> {
        let mut found = self.search(kind, Some("")).await?;
        if found.is_empty() {
            found = self.search(kind, None).await?;
        }
        match &found[..] {
            [one] => {
                let named = Manifest::named(&one.api_version, &one.name, name);
                self.address(one, &named.map_err(Failure::new)?.id)
            }
            [] => Err(Failure::missing(format!(
                "the cluster has no kind {kind}; with `api_version`, a custom kind that is gone counts as absent"
            ))),
            several => {
                let versions = Vec::from_iter(several.iter().map(|it| it.api_version.as_str()));
                let versions = versions.join(" and in ");
                Err(Failure::new(format!("there is a {kind} in {versions}; set `api_version`")))
            }
        }
    }

    /// As well as it can be told of an object whose kind is yet to come.
    pub(super) fn guess(&self, manifest: &Manifest) -> ObjectId {
        let namespace = manifest.id.namespace.clone().or(self.namespace.map(str::to_owned));
        ObjectId { namespace, ..manifest.id.clone() }
    }

    /// At most one for each group.
    async fn search(&mut self, wanted: &str, only: Option<&str>) -> Result<Vec<Kind>> {
        let groups = match only {
            Some("") => vec![vec!["v1".to_owned()]],
            _ => self.versions_by_group(only).await?,
        };
        let is_it = |kind: &Kind| {
            [&kind.name, &kind.plural].iter().any(|it| it.eq_ignore_ascii_case(wanted))
        };
        let (mut found, mut silent) = (Vec::new(), None);
        for versions in groups {
            for version in versions {
                match self.kinds_of(&version).await.map(|kinds| kinds.into_iter().find(is_it)) {
                    Ok(Some(kind)) => {
                        found.push(kind);
                        break;
                    }
                    Ok(None) => {}
                    // An add-on's API that is down must not stand in the way of all the others.
                    Err(failure) => silent = Some(failure),
                }
            }
        }
        silent.filter(|_| found.is_empty()).map_or(Ok(found), Err)
    }

    async fn versions_by_group(&self, only: Option<&str>) -> Result<Vec<Vec<String>>> {
        let listed = self.session.get("/apis").await.map_err(cannot("list the cluster's APIs"))?;
        let listed = listed.unwrap_or_default();
        let versions = |group: &Value| {
            let versions = group["versions"].as_array().into_iter().flatten();
            versions.filter_map(|it| Some(it["groupVersion"].as_str()?.to_owned())).collect()
        };
        let groups = listed["groups"].as_array().into_iter().flatten();
        Ok(groups.filter(|it| only.is_none_or(|only| it["name"] == only)).map(versions).collect())
    }

    async fn kinds_of(&mut self, api_version: &str) -> Result<Vec<Kind>> {
        if let Some(kinds) = self.kinds.get(api_version) {
            return Ok(kinds.clone());
        }
        let listed = self.session.get(&root(api_version)).await;
        let listed = listed.map_err(cannot(&format!("list the kinds of {api_version}")))?;
        let read = |resource: &Value| {
            Some(Kind {
                api_version: api_version.to_owned(),
                name: resource["kind"].as_str()?.to_owned(),
                plural: resource["name"].as_str().filter(|it| !it.contains('/'))?.to_owned(),
                is_namespaced: resource["namespaced"] == true,
            })
        };
        let resources = listed.iter().filter_map(|it| it["resources"].as_array()).flatten();
        let kinds: Vec<Kind> = resources.filter_map(read).collect();
        self.kinds.insert(api_version.to_owned(), kinds.clone());
        Ok(kinds)
    }

    fn address(&self, kind: &Kind, id: &ObjectId) -> Result<Address> {
        let namespace = match (id.namespace.as_deref(), self.namespace) {
            _ if !kind.is_namespaced => None,
            (Some(own), Some(given)) if own != given => {
                return Err(Failure::new(format!("{id} is not in `namespace`, which is {given}")));
            }
            (own, given) => own.or(given).or(Some(self.session.client.default_namespace())),
        };
        let scope = namespace.map(|it| format!("/namespaces/{it}")).unwrap_or_default();
        let name = utf8_percent_encode(&id.name, ESCAPED);
        let path = format!("{}{scope}/{}/{name}", root(&kind.api_version), kind.plural);
        let namespace = namespace.map(str::to_owned);
        Ok(Address { id: ObjectId { kind: kind.name.clone(), namespace, ..id.clone() }, path })
    }
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}
