use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, FailureKind, Map, Report, arguments};
use saltmarsh_network_modules::x509::{
    Certificate, Constraints, HostKey, Name, Profile, Usage, to_pem,
};
use saltmarsh_network_modules::{
    RemoteAction, RemoteActor, RemoteObserver, Result, Server, ServerError, ServerResult, host,
};

use super::expiry::{self, WARN_DAYS};
use super::spare_private_key;
use crate::files::{Placement, require_absolute};
use crate::{RemoteDiff, RemoteState};

/// rustls follows no longer chain, counting the root.
const MAX_CHAIN: usize = 7;

arguments! {
    /// Makes a host one of several that can each sign certificates under one root.
    ///
    /// The first of `hosts` in the inventory makes the root, if all of them are reachable and none
    /// has one. Every other host has its own key certified by one that can sign already. So no key
    /// is copied, and any host may be lost. Put the state in a rollout, for hosts to take turns.
    ///
    /// ```yaml
    /// /etc/pki/authority.crt:
    ///   x509.authority_managed:
    ///     - private_key: /etc/pki/authority.key
    ///     - root: /etc/pki/ca.crt
    ///     - hosts: [db1, db2, db3]
    ///     - CN: database
    ///     - rollout: {group: authority}
    /// ```
    pub struct AuthorityManaged {
        /// The file for this host's signing certificate, and its chain down to the root.
        name: PathBuf,
        /// This host's signing key.
        private_key: PathBuf,
        /// The file for the root alone, which is what clients trust.
        root: PathBuf,
        /// Inventory ids. All have these files at the same paths.
        hosts: Vec<String>,
        /// What the certificates' common names start with.
        common_name | CN: String,
        /// For how long they are valid. They are not renewed.
        days_valid: u32 = 18_250,
        /// The run gives a warning if one of them expires within this many days. 0 gives none.
        warn_days: u32 = WARN_DAYS,
    }
}

/// A host that can sign, and its chain from its own certificate to the root.
#[derive(Clone)]
pub struct Signer {
    key: HostKey,
    chain: Vec<Certificate>,
}

struct Holdings {
    signer: Option<Signer>,
    trusted: Vec<Certificate>,
}

pub enum Step {
    Keep(Vec<Certificate>),
    Found,
    Join(String, Signer),
    AwaitFounder(String),
}

pub struct Observed {
    key: HostKey,
    step: Step,
    lacks_root: bool,
}

impl AuthorityManaged {
    async fn holdings(&self, host: Arc<dyn RemoteObserver>) -> Result<Holdings> {
        let chain =
            Certificate::parse_chain(&host::read(&*host, &self.name).await?.unwrap_or_default());
        let mut trusted =
            Certificate::parse_chain(&host::read(&*host, &self.root).await?.unwrap_or_default());
        if trusted.is_empty() {
            trusted.extend(chain.last().cloned());
        }
        let key = match HostKey::open(host, &self.private_key).await {
            Err(failure) if failure.kind == FailureKind::Missing => None,
            key => Some(key?),
        };
        let is_sound = chain.last().is_some_and(|root| trusted.contains(root))
            && chain.iter().all(|it| it.is_authority && !it.expires_within(0));
        let key = key.filter(|key| {
            is_sound && chain.first().is_some_and(|it| it.public_key == key.public.der)
        });
        Ok(Holdings { signer: key.map(|key| Signer { key, chain }), trusted })
    }

    async fn first_step(&self, host: &Arc<dyn RemoteObserver>, own: &Holdings) -> Result<Step> {
        let ids = host::in_inventory_order(&**host, "host", &self.hosts)?;
        let all =
            join_all(ids.iter().map(|id| async { self.holdings(host.peer(id).await?).await }))
                .await;
        let seen = || ids.iter().zip(&all).filter_map(|(id, it)| Some((id, it.as_ref().ok()?)));

        let trust_in = |signer: &Signer| {
            let trusts =
                |it: &Holdings| signer.chain.last().is_some_and(|root| it.trusted.contains(root));
            (trusts(own), seen().filter(|(_, it)| trusts(it)).count())
        };
        let signers = seen().filter_map(|(id, it)| Some((id, it.signer.as_ref()?)));
        let signers = signers.filter(|(_, it)| own.trusted.is_empty() || trust_in(it).0);
        let best = signers.min_by_key(|(_, it)| (std::cmp::Reverse(trust_in(it)), it.chain.len()));
        if let Some((id, signer)) = best {
            if signer.chain.len() >= MAX_CHAIN {
                return Err(Failure::new(
                    "every host's chain is too long to add to; replace the root",
                ));
            }
            return Ok(Step::Join(id.clone(), signer.clone()));
        }
        if let Some((id, failure)) =
            ids.iter().zip(&all).find_map(|(id, it)| Some((id, it.as_ref().err()?)))
        {
            let cause = format!("{id} cannot be inspected: {failure}");
            return Err(Failure::new(format!(
                "no host can sign, and no new root is made while {cause}"
            )));
        }
        if let Some((id, _)) = seen().find(|(_, it)| !it.trusted.is_empty()) {
            let root = self.root.display();
            return Err(Failure::new(format!("no host can sign under the root in {root} on {id}")));
        }
        match ids.first() {
            Some(founder) if founder != host.id() => Ok(Step::AwaitFounder(founder.clone())),
            _ => Ok(Step::Found),
        }
    }

    fn warn_of_expiry(&self, host: &dyn RemoteObserver, own: &Holdings) {
        let chain = own.signer.as_ref().map_or(&own.trusted, |signer| &signer.chain);
        for certificate in chain {
            let what = match own.trusted.contains(certificate) {
                true => format!("the root certificate in {}", self.root.display()),
                false => {
                    let (subject, name) = (&certificate.subject, self.name.display());
                    format!("the signing certificate {subject} in {name}")
                }
            };
            expiry::warn(host, certificate, self.warn_days, &what, ", and is not renewed");
        }
    }

    fn write_chain(&self, step: &Step) -> Option<RemoteAction> {
        let origin = match step {
            Step::Keep(_) => return None,
            Step::Found => "a new root",
            Step::Join(..) | Step::AwaitFounder(_) => "another host's signature",
        };
        Some(Placement::with_mode("0644").write_generated(&self.name, origin))
    }

    fn write_root(&self) -> RemoteAction {
        Placement::with_mode("0644").write_generated(&self.root, "the end of the chain")
    }

    fn profile(&self, role: &str, host_id: &str) -> Profile {
        Profile {
            subject: vec![(Profile::COMMON_NAME, format!("{} {role}", self.common_name))],
            names: vec![
                Name::of_host(host_id).unwrap_or_else(|| Name::Dns("authority.invalid".into())),
            ],
            constraints: Some(Constraints { is_authority: true, path_length: None }),
            usages: vec![Usage::KeyCertSign, Usage::CrlSign],
            purposes: Vec::new(),
            days: self.days_valid,
        }
    }
}

impl RemoteState for AuthorityManaged {
    const NAME: &'static str = "x509.authority_managed";
    type Observed = Observed;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        if self.hosts.is_empty() {
            return Err(ArgumentError::new("hosts", "argument `hosts` is required"));
        }
        require_absolute("name", &self.name).and(require_absolute("root", &self.root))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let key = HostKey::open(Arc::clone(host), &self.private_key).await?;
        let own = self.holdings(Arc::clone(host)).await?;
        self.warn_of_expiry(&**host, &own);
        let step = match &own.signer {
            Some(signer) => Step::Keep(signer.chain.clone()),
            None => {
                let replaced = host::read(&**host, &self.name).await?.unwrap_or_default();
                spare_private_key(&self.name, &replaced)?;
                self.first_step(host, &own).await?
            }
        };
        let root = host::read(&**host, &self.root).await?.unwrap_or_default();
        let lacks_root = Certificate::parse_chain(&root).is_empty();
        if lacks_root {
            spare_private_key(&self.root, &root)?;
        }
        Ok(Observed { key, step, lacks_root })
    }

    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        let origin = match &observed.step {
            Step::Keep(_) => None,
            Step::Found => Some("a new root".to_owned()),
            Step::Join(id, _) | Step::AwaitFounder(id) => Some(format!("signed by {id}")),
        };
        let mut changes: Map = origin.map(|origin| ("certificate", origin)).into_iter().collect();
        let mut actions = Vec::from_iter(self.write_chain(&observed.step));
        if observed.lacks_root {
            actions.push(self.write_root());
            changes.set("root", host::shown(&self.root));
        }
        Ok(RemoteDiff::change(
            format!("sign certificates for {}", self.common_name),
            changes,
            actions,
        ))
    }

    async fn apply(
        &self,
        observed: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let Observed { key, step, lacks_root } = observed;
        let (host, write_chain) = (actor.observer(), self.write_chain(&step));
        let chain = match step {
            Step::Keep(chain) => chain,
            Step::Found => {
                vec![self.profile("root", host.id()).issue(&key.public, None, &key).await?]
            }
            Step::Join(_, Signer { key: signer, chain }) => {
                // A host that is set up anew must not have the subject of an issuer of its own.
                let profile =
                    self.profile(&format!("level {} on {}", chain.len(), host.id()), host.id());
                [vec![profile.issue(&key.public, chain.first(), &signer).await?], chain].concat()
            }
            Step::AwaitFounder(id) => {
                return Err(ServerError::fatal(format!(
                    "{id} is to make the root, and has not yet"
                )));
            }
        };
        // The chain comes first: the root can be had from it again, but not the other way round.
        if let Some(write) = write_chain {
            actor.perform(&write.with_contents(to_pem(&chain)), &Server::None).await?;
        }
        if lacks_root {
            let write = self.write_root().with_contents(to_pem(chain.last()));
            actor.perform(&write, &Server::None).await?;
        }
        Ok(diff.into())
    }
}
