use std::path::{Path, PathBuf};
use std::sync::Arc;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, FailureKind, Map, Report, arguments};
use saltmarsh_network_modules::x509::{Certificate, HostKey, Profile, PublicKey, to_pem};
use saltmarsh_network_modules::{
    RemoteAction, RemoteActor, RemoteObserver, Result, Server, ServerResult, host,
};

use super::expiry::{self, WARN_DAYS};
use super::fields::Fields;
use super::policy::Policy;
use super::spare_private_key;
use crate::contract::{perform, unless_preceded};
use crate::files::{Placement, require_absolute};
use crate::{RemoteDiff, RemoteState};

arguments! {
    /// Issues a certificate, and renews it before it expires or when it should say something else.
    ///
    /// It always has a subject alternative name. No key leaves its host: the certificate is put
    /// together in the controller, and signed where the signing key is.
    ///
    /// ```yaml
    /// /etc/pki/web.crt:
    ///   x509.certificate_managed:
    ///     - private_key: /etc/pki/web.key
    ///     - ca_server: ca1
    ///     - signing_private_key: /etc/pki/ca.key
    ///     - signing_cert: /etc/pki/ca.crt
    ///     - CN: www.example.org
    ///     - days_valid: 90
    ///     - days_remaining: 30
    /// ```
    pub struct CertificateManaged {
        /// The certificate file's absolute path.
        name: PathBuf,
        /// The key that it is for. By default the signing key.
        private_key: Option<PathBuf>,
        /// Instead of that, a file with the public key in PEM, or with the private one.
        public_key: Option<PathBuf>,
        /// The key that signs it.
        signing_private_key: Option<PathBuf>,
        /// The signing key's certificate. Without one, it is self-signed.
        signing_cert: Option<PathBuf>,
        /// The inventory id of the host that has those two files. By default this one.
        ca_server: Option<String>,
        /// An entry of `x509_signing_policies` in the pillar of `ca_server`, or in its
        /// /etc/salt/minion or minion.d. It names the two files, and its fields count more than the
        /// state's. Its `minions` are checked. No copy is written to its `copypath`.
        signing_policy: Option<String>,
        /// If false, a certificate that exists is never issued anew.
        replace: bool = true,
        /// Files of this host whose certificates follow it in the file.
        append_certs: Vec<PathBuf>,
        /// It is renewed once it is valid for fewer days than this.
        days_remaining: u32 = 7,
        /// The run gives a warning if it or an issuer expires within this many days. 0 gives none.
        warn_days: u32 = WARN_DAYS,
        /// Only `pem`.
        encoding: String = "pem".to_owned(),
        /// Only `sha256`. A P-384 key signs with SHA-384.
        digest: String = "sha256".to_owned(),
        fields: Fields,
        file: Placement,
    }
}

pub struct Issue {
    profile: Profile,
    subject: PublicKey,
    issuer: Option<Certificate>,
    signer: HostKey,
    appended: Vec<Certificate>,
}

pub enum Observed {
    /// The other host may make its files in this run, which a dry run here cannot see.
    NoSigner(Failure),
    Compared {
        issue: Box<Issue>,
        reason: Option<String>,
        access: Map,
        /// In a dry run: a certificate that it rests on would be issued anew.
        awaits_issuer: bool,
    },
}

impl CertificateManaged {
    async fn under_policy(&self, host: &Arc<dyn RemoteObserver>) -> Result<Self> {
        let Some(name) = &self.signing_policy else { return Ok(self.clone()) };
        let authority = host.peer(self.ca_server.as_deref().unwrap_or(host.id())).await?;
        let policy = Policy::find(name, &*authority, &**host).await?;
        Ok(Self {
            signing_private_key: Some(policy.signing_private_key),
            signing_cert: Some(policy.signing_cert),
            fields: self.fields.clone().under(policy.fields, policy.days_valid),
            ..self.clone()
        })
    }

    fn signing_key(&self) -> &Path {
        self.signing_private_key.as_deref().unwrap_or(Path::new(""))
    }

    async fn subject(&self, host: &Arc<dyn RemoteObserver>) -> Result<PublicKey> {
        let path = self.private_key.as_deref().or(self.public_key.as_deref());
        match &self.public_key {
            Some(path) if self.private_key.is_none() => {
                PublicKey::read(Arc::clone(host), path).await
            }
            _ => Ok(HostKey::open(Arc::clone(host), path.unwrap_or(self.signing_key()))
                .await?
                .public),
        }
    }

    async fn signer(
        &self,
        host: &Arc<dyn RemoteObserver>,
    ) -> Result<(HostKey, Option<Certificate>)> {
        let holder = host.peer(self.ca_server.as_deref().unwrap_or(host.id())).await?;
        let key = HostKey::open(Arc::clone(&holder), self.signing_key()).await?;
        let Some(path) = &self.signing_cert else { return Ok((key, None)) };
        let (issuer, _) = Certificate::read_chain(&*holder, path).await?;
        let fault = match () {
            () if issuer.public_key != key.public.der => "is not for `signing_private_key`",
            () if !issuer.is_authority => "is not the certificate of an authority",
            () if issuer.expires_within(0) => "has expired",
            () => return Ok((key, Some(issuer))),
        };
        Err(Failure::missing(format!("{} on {} {fault}", path.display(), holder.id())))
    }

    async fn without_signer(
        &self,
        failure: Failure,
        host: &Arc<dyn RemoteObserver>,
    ) -> ServerResult<Observed> {
        if failure.kind != FailureKind::Missing || self.ca_server.is_none() {
            return Err(failure.into());
        }
        self.file.require_folder(&**host, &self.name).await?;
        Ok(Observed::NoSigner(failure))
    }

    async fn compare(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Observed> {
        let profile = self.fields.profile(host.id()).ok_or_else(|| {
            Failure::new("neither `CN` nor the host's id is a host name, so give `subjectAltName`")
        })?;
        let subject = self.subject(host).await?;
        let (signer, issuer) = match self.signer(host).await {
            Ok(found) => found,
            Err(failure) => return self.without_signer(failure, host).await,
        };
        let mut appended = Vec::new();
        for path in &self.append_certs {
            let (first, rest) = Certificate::read_chain(&**host, path).await?;
            appended.extend(std::iter::once(first).chain(rest));
        }
        let issue = Box::new(Issue { profile, subject, issuer, signer, appended });
        let file = host::read(&**host, &self.name).await?;
        let found = Certificate::parse_chain(file.as_deref().unwrap_or_default());
        let reason = self.reason_to_issue(&issue, file)?;
        self.warn_of_expiry(&**host, found.first(), &issue, reason.is_some());
        let access = self.file.drift(&**host, &self.name, None).await?;
        if reason.is_some() {
            self.file.require_folder(&**host, &self.name).await?;
        }
        let holder = host.peer(self.ca_server.as_deref().unwrap_or(host.id())).await?;
        let is_pending = |host: &dyn RemoteObserver, path: &PathBuf| {
            host.overlay().is_some_and(|it| it.will_generate(path))
        };
        let awaits_issuer = self.signing_cert.iter().any(|path| is_pending(&*holder, path))
            || self.append_certs.iter().any(|path| is_pending(&**host, path));
        Ok(Observed::Compared { issue, reason, access, awaits_issuer })
    }

    fn warn_of_expiry(
        &self,
        host: &dyn RemoteObserver,
        found: Option<&Certificate>,
        issue: &Issue,
        is_due: bool,
    ) {
        let name = host::shown(&self.name);
        let outlook = match () {
            () if is_due => "; an apply renews it".to_owned(),
            () if !self.replace => ", and `replace: false` keeps it from being renewed".to_owned(),
            () => format!("; a run in its last {} days renews it", self.days_remaining),
        };
        // A real run that renews it leaves nothing to warn of.
        if let Some(found) = found.filter(|_| !is_due || host.overlay().is_some()) {
            expiry::warn(host, found, self.warn_days, &format!("the certificate {name}"), &outlook);
        }
        let issuers = issue.issuer.iter().chain(&issue.appended);
        expiry::warn_of_issuers(host, issuers, self.warn_days, &name);
    }

    fn write(&self) -> RemoteAction {
        self.file.write_generated(&self.name, "a new certificate")
    }

    fn reason_to_issue(&self, issue: &Issue, file: Option<Vec<u8>>) -> Result<Option<String>> {
        let wanted =
            issue.profile.draft(&issue.subject, issue.issuer.as_ref(), &issue.signer.public)?;
        let Some(file) = file else { return Ok(Some("there is none".into())) };
        spare_private_key(&self.name, &file)?;
        if !self.replace {
            return Ok(None);
        }
        let chain = Certificate::parse_chain(&file);
        let Some((found, appended)) = chain.split_first() else {
            return Ok(Some("the file holds none".into()));
        };
        Ok(if let Some(difference) = found.difference_from(&wanted) {
            Some(difference.into())
        } else if !found.is_signed_by(issue.issuer.as_ref().unwrap_or(found)) {
            Some("the signing key has changed".into())
        } else if found.expires_within(self.days_remaining) {
            Some(format!("it {}", expiry::end_of(found)))
        } else {
            (appended != issue.appended).then(|| "the appended certificates have changed".into())
        })
    }
}

impl RemoteState for CertificateManaged {
    const NAME: &'static str = "x509.certificate_managed";
    type Observed = Observed;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        let key = self.private_key.as_ref().or(self.public_key.as_ref());
        let is_for_signer = key.is_none_or(|it| it == self.signing_key());
        let has_policy = self.signing_policy.is_some();
        let is_self_signed = is_for_signer && self.ca_server.is_none();
        let rules = [
            (self.encoding == "pem", "encoding", "can only be pem"),
            (self.digest == "sha256", "digest", "can only be sha256"),
            (self.fields.days_valid > 0, "days_valid", "must be at least 1"),
            (
                self.signing_private_key.is_some() || has_policy,
                "signing_private_key",
                "is required",
            ),
            (key.is_some() || !has_policy, "private_key", "is required with `signing_policy`"),
            (
                self.signing_cert.is_some() || is_self_signed || has_policy,
                "signing_cert",
                "is required unless a key signs for itself",
            ),
            (
                key.is_some() || self.ca_server.is_none(),
                "private_key",
                "is required with `ca_server`",
            ),
        ];
        match rules.into_iter().find(|(holds, ..)| !holds) {
            Some((_, argument, rule)) => {
                Err(ArgumentError::new(argument, format!("`{argument}` {rule}")))
            }
            None => require_absolute("name", &self.name),
        }
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        match self.under_policy(host).await {
            Ok(state) => state.compare(host).await,
            Err(failure) => self.without_signer(failure, host).await,
        }
    }

    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        let name = self.name.display();
        Ok(match observed {
            Observed::NoSigner(failure) => RemoteDiff {
                actions: vec![self.write()],
                ..RemoteDiff::undecided(format!("issue {name}, though as yet {failure}"))
            },
            Observed::Compared { issue, reason: Some(reason), access, .. } => {
                let names: Vec<_> = issue.profile.names.iter().map(ToString::to_string).collect();
                let comment = format!("issue {name} for {}", names.join(", "));
                let changes = access.clone().with("certificate", format!("issued, as {reason}"));
                RemoteDiff::change(comment, changes, vec![self.write()])
            }
            Observed::Compared { access, awaits_issuer, .. } => {
                let actions = self.file.mend(&self.name, access);
                let diff = RemoteDiff::change(format!("{name} is valid"), access.clone(), actions);
                unless_preceded(diff, awaits_issuer.then_some("its issuer's new certificate"))
            }
        })
    }

    async fn apply(
        &self,
        observed: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let issue = match observed {
            Observed::NoSigner(failure) => return Err(failure.into()),
            Observed::Compared { reason: None, .. } => {
                return perform(diff, Server::None, actor).await;
            }
            Observed::Compared { issue, .. } => issue,
        };
        let issued =
            issue.profile.issue(&issue.subject, issue.issuer.as_ref(), &issue.signer).await?;
        let contents = to_pem(std::iter::once(&issued).chain(&issue.appended));
        actor.perform(&self.write().with_contents(contents), &Server::None).await?;
        Ok(diff.into())
    }
}
