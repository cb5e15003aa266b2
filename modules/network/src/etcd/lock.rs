//! The lock that lets one run at a time restart a member or change the membership.
//!
//! It is a lease with no key, whose ID starts with [`MARK`]. So it leaves the keys and the revision
//! alone, and needs no role. A run grants itself such a lease and then lists all leases through the
//! same member. Grants are ordered, so of two runs the later one sees the other's, and gives way.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use etcd_client::LeaseGrantOptions;
use saltmarsh_model::duration;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::{CALL, Connector, Endpoint, EtcdSession};
use crate::{RemoteActor, ServerError, ServerResult};

/// The upper half of a lock's lease ID: "salt".
const MARK: i64 = 0x7361_6c74;
const LIFETIME: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(2);
/// Long enough for the lock of a run that was killed to expire.
const PATIENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(200);
const RELEASE_TRIES: usize = 3;
const NO_SUCH_LEASE: &str = "lease not found";

/// Look at the cluster inside [`hold`](Self::hold), and call [`confirm`](Self::confirm) just before
/// each step that it must be able to bear. A lock that is dropped expires by itself.
pub struct ClusterLock {
    connector: Connector,
    /// `None` under a NOSPACE alarm. etcd then grants no lease, and must still be repaired.
    lease: Option<i64>,
    session: Mutex<Option<EtcdSession>>,
    /// Taken by work that a lost lease must not cut short.
    finishing: Mutex<()>,
}

impl ClusterLock {
    /// It is "not yet" without a quorum, or if another run keeps the lock. Only a real run has an
    /// actor. No plan lists the lock, as nothing of it stays.
    pub async fn take(connector: &Connector, _: &RemoteActor) -> ServerResult<Self> {
        let began = Instant::now();
        let mut session = connector.any_voter().await?;
        let connector = with_all_members(connector, &session).await?;
        let lease = loop {
            let random = RandomState::new().hash_one(()) as u32;
            let own = MARK << 32 | i64::from(random);
            let reason = match session.claim(own).await {
                Ok(Claim::Won) => break Some(own),
                Ok(Claim::NoSpace) => break None,
                Ok(Claim::Lost(other)) => format!(
                    "another run holds the cluster's lock, the lease {other:x}, which expires {} \
                     after that run has died",
                    duration::describe(LIFETIME)
                ),
                // The holder may be restarting the member that was asked.
                Err(ServerError::NotYet(reason)) => {
                    session = connector.any_voter().await?;
                    // A grant that got no answer may have taken effect.
                    session.revoke(own).await?;
                    reason
                }
                Err(fatal) => return Err(fatal),
            };
            if began.elapsed() >= PATIENCE {
                return Err(ServerError::NotYet(reason));
            }
            connector.host.report_waiting(reason);
            // Two runs that gave way to each other must not meet again.
            sleep(PAUSE * (50 + random % 100) / 100).await;
        };
        let session = Mutex::new(Some(session));
        Ok(Self { connector, lease, session, finishing: Mutex::default() })
    }

    /// Renews the lease during `work`, and then gives it up. A lost lease ends the work.
    pub async fn hold<T>(&self, work: impl Future<Output = ServerResult<T>>) -> ServerResult<T> {
        let result = tokio::select! {
            biased;
            result = work => result,
            loss = self.renew_until_lost() => Err(loss),
        };
        let _ = timeout(CALL * 2, self.release()).await;
        result
    }

    /// Renews the lease now. It is fatal if that is gone, and "not yet" if etcd does not say.
    pub async fn confirm(&self) -> ServerResult<()> {
        let Some(lease) = self.lease else { return Ok(()) };
        let known = self.session.lock().await.take();
        let session = match known {
            Some(session) => session,
            None => self.connector.any_voter().await?,
        };
        match session.timed(CALL, session.client.clone().lease_keep_alive(lease)).await {
            Ok(_) => {
                *self.session.lock().await = Some(session);
                Ok(())
            }
            Err(error) if error.to_string().contains(NO_SUCH_LEASE) => Err(ServerError::fatal(
                "this run has lost the cluster's lock, so another may be changing the cluster",
            )),
            Err(error) => Err(error),
        }
    }

    /// Lets `work` end even if the lease is lost, so that a member that was stopped is started.
    pub async fn finish<T>(&self, work: impl Future<Output = T>) -> T {
        let _finishing = self.finishing.lock().await;
        work.await
    }

    /// Silence is no loss: while the only member restarts, nothing answers and nothing expires.
    async fn renew_until_lost(&self) -> ServerError {
        let mut pause = RENEWAL;
        loop {
            sleep(pause).await;
            pause = match self.confirm().await {
                Ok(()) => RENEWAL,
                Err(ServerError::NotYet(_)) => PAUSE,
                Err(loss) => return self.finish(async { loss }).await,
            };
        }
    }

    /// The member that was asked so far may have been restarted or removed.
    async fn release(&self) {
        let Some(lease) = self.lease else { return };
        self.session.lock().await.take();
        for _ in 0..RELEASE_TRIES {
            if async { self.connector.any_voter().await?.revoke(lease).await }.await.is_ok() {
                return;
            }
            sleep(PAUSE).await;
        }
    }
}

/// The lock must outlive the one member that a state may have been told of.
async fn with_all_members(connector: &Connector, session: &EtcdSession) -> ServerResult<Connector> {
    let mut wider =
        Connector { cluster: Some(session.prove_quorum().await?.0), ..connector.clone() };
    let members = session.members().await?;
    let urls = members.iter().filter(|it| !it.is_learner).flat_map(|it| &it.client_urls);
    for endpoint in urls.filter_map(|url| Endpoint::parse(url).ok()) {
        if !wider.endpoints.contains(&endpoint) {
            wider.endpoints.push(endpoint);
        }
    }
    Ok(wider)
}

enum Claim {
    Won,
    /// To the run with this lease.
    Lost(i64),
    NoSpace,
}

impl EtcdSession {
    async fn other_lock(&self, own: i64) -> ServerResult<Option<i64>> {
        let all = self.timed(CALL, self.client.clone().leases()).await?;
        Ok(all.leases().iter().map(|lease| lease.id()).find(|id| id >> 32 == MARK && *id != own))
    }

    async fn claim(&self, own: i64) -> ServerResult<Claim> {
        if let Some(other) = self.other_lock(own).await? {
            return Ok(Claim::Lost(other));
        }
        let (seconds, id) = (LIFETIME.as_secs() as i64, LeaseGrantOptions::new().with_id(own));
        match self.timed(CALL, self.client.clone().lease_grant(seconds, Some(id))).await {
            Err(error) if error.to_string().contains("database space exceeded") => {
                Ok(Claim::NoSpace)
            }
            Err(error) => Err(error),
            Ok(_) => match self.other_lock(own).await? {
                Some(other) => self.revoke(own).await.map(|()| Claim::Lost(other)),
                None => Ok(Claim::Won),
            },
        }
    }

    async fn revoke(&self, lease: i64) -> ServerResult<()> {
        match self.timed(CALL, self.client.clone().lease_revoke(lease)).await {
            Err(error) if !error.to_string().contains(NO_SUCH_LEASE) => Err(error),
            _ => Ok(()),
        }
    }
}
