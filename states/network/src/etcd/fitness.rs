//! Whether a host can carry a member. One that is out of space stops the writes of all.

use futures_util::future::{join_all, try_join_all};
use saltmarsh_model::Failure;
use saltmarsh_network_modules::etcd::{CLIENT_PORT, ClusterHealth, PEER_PORT, Site, Survey};
use saltmarsh_network_modules::{Result, ServerError, ServerResult, host};

use super::unit;

const MIB: u64 = 1 << 20;
const DEFAULT_QUOTA: u64 = 2048 * MIB;
/// etcd keeps five log files of 64 MB, and makes a sixth ahead.
const LOGS: u64 = 384 * MIB;
/// The two of them that a member makes as it starts.
const FIRST_LOGS: u64 = 128 * MIB;

#[derive(Clone, Copy, PartialEq)]
pub enum Joiner {
    /// Nothing listens on its ports yet.
    Unstarted,
    CaughtUp,
}

pub async fn check_joiner(
    site: &Site,
    survey: &Survey,
    health: &ClusterHealth,
    joiner: Joiner,
) -> ServerResult<()> {
    let mut sizes = Vec::new();
    for (_, session) in health.serving() {
        sizes.push(session.database_size());
    }
    let database = try_join_all(sizes).await?.into_iter().max().unwrap_or(0);
    if let Some(wanted) = unit::wanted_settings(&*site.host).await? {
        // A quota that only just fits would be reached by the next few writes.
        check_quota(&wanted, database, database / 10)?;
    }
    // A second copy of the database is made whenever a member is defragmented or sent a snapshot.
    let needed = match joiner {
        Joiner::Unstarted => 2 * database + LOGS,
        Joiner::CaughtUp => database + LOGS - FIRST_LOGS,
    };
    let free = space(site, survey, "free").await?;
    if free < needed {
        return Err(Failure::missing(format!(
            "{} has {} free for {}, and needs {} to join a database of {}",
            site.id(),
            shown(free),
            survey.layout.data_dir.display(),
            shown(needed),
            shown(database)
        ))
        .into());
    }
    check_reach(site, survey, health, joiner).await
}

/// The quota of a member that is stopped is only checked if it is lowered. A cluster that has
/// outgrown its quota must start, or it could not be repaired.
pub async fn check_start(site: &Site, survey: &Survey, wanted: &[u8]) -> Result<()> {
    let in_use = unit::settings_in_use(&*site.host).await?.unwrap_or_default();
    if site.data.is_none() || quota(wanted)? >= quota(&in_use).unwrap_or(DEFAULT_QUOTA) {
        return Ok(());
    }
    check_quota(wanted, space(site, survey, "database").await?, 0)
}

pub fn check_quota(settings: &[u8], database: u64, margin: u64) -> Result<()> {
    let (quota, needed) = (quota(settings)?, database + margin);
    if quota > needed {
        return Ok(());
    }
    Err(Failure::new(format!(
        "a quota of {quota} bytes is too small for the database of {database}, and would stop the \
         writes of the whole cluster; set `quota-backend-bytes` in `config` well above {needed}"
    )))
}

fn quota(settings: &[u8]) -> Result<u64> {
    let text = unit::setting(settings, "ETCD_QUOTA_BACKEND_BYTES").filter(|it| !it.is_empty());
    let Some(text) = text else { return Ok(DEFAULT_QUOTA) };
    let number = match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    match number {
        Ok(0) => Ok(DEFAULT_QUOTA),
        // A negative one turns the quota off.
        Ok(bytes) => Ok(u64::try_from(bytes).unwrap_or(u64::MAX)),
        Err(_) => Err(Failure::new(format!("`quota-backend-bytes` is {text}, not a number"))),
    }
}

async fn space(site: &Site, survey: &Survey, what: &str) -> Result<u64> {
    let space = host::ask_about(&*site.host, "etcd.space", &survey.layout.data_dir).await?;
    let bytes = space.as_map().and_then(|it| u64::try_from(it.field(what)?.as_int()?).ok());
    bytes.ok_or_else(|| Failure::new(format!("{} does not tell its disk space", site.id())))
}

/// A learner catches up over connections of its own, so that does not prove the way to it.
async fn check_reach(
    site: &Site,
    survey: &Survey,
    health: &ClusterHealth,
    joiner: Joiner,
) -> ServerResult<()> {
    let mut dials = Vec::new();
    for other in survey.sites.iter().filter(|other| other.id() != site.id()) {
        if health.serving().any(|(voter, _)| voter.is_at(&other.peer_url())) {
            dials.extend([PEER_PORT, CLIENT_PORT].map(|port| dial(other, site, port, joiner)));
        }
    }
    join_all(dials).await.into_iter().collect()
}

async fn dial(from: &Site, to: &Site, port: u16, joiner: Joiner) -> ServerResult<()> {
    let address = to.address.to_string();
    match host::within(host::CALL_TIMEOUT, from.id(), from.host.dial(&address, port)).await {
        Ok(_) => Ok(()),
        // The host has answered. A firewall that answers so shows before the promotion.
        Err(cause)
            if joiner == Joiner::Unstarted && cause.message.contains("Connection refused") =>
        {
            Ok(())
        }
        Err(cause) => {
            let (from, to) = (from.id(), to.id());
            let reason = format!("the member {from} cannot reach {to} on port {port}: {cause}");
            // In a dry run, an earlier state may yet open a firewall.
            Err(match joiner {
                Joiner::Unstarted => ServerError::NotYet(reason),
                Joiner::CaughtUp => ServerError::fatal(reason),
            })
        }
    }
}

fn shown(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / MIB as f64)
}
