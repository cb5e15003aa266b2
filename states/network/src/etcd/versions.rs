//! The steps of version that a cluster can bear.

use std::path::Path;

use futures_util::future::join_all;
use saltmarsh_model::Failure;
use saltmarsh_network_modules::Result;
use saltmarsh_network_modules::etcd::{Site, Survey};

use super::{program, unit};

type Minor = (u32, u32);

/// The first with learners.
const OLDEST: Minor = (3, 4);
/// Earlier patches of 3.5 may leave a promoted member stored as a learner, which 3.6 believes.
const PATCH_BEFORE_3_6: u32 = 26;

/// A member's name and version.
pub type Release = (String, String);

fn parse(version: &str) -> Option<(Minor, u32)> {
    let mut numbers = version.split(['.', '-', '+']).map(|number| number.parse::<u32>().ok());
    Some(((numbers.next()??, numbers.next()??), numbers.next().flatten().unwrap_or(0)))
}

pub fn check_age(version: &str) -> Result<()> {
    match parse(version) {
        Some((minor, _)) if minor < OLDEST => {
            Err(Failure::new(format!("etcd {version} has no learners; 3.4 or later is needed")))
        }
        _ => Ok(()),
    }
}

/// A cluster works as its oldest member does. So an upgrade can be taken back until its end.
pub fn check_step(wanted: &str, members: &[Release]) -> Result<()> {
    check_downgrade(wanted, members)?;
    check_upgrade(wanted, members)
}

fn oldest(members: &[Release]) -> Option<((Minor, u32), &Release)> {
    members.iter().filter_map(|member| Some((parse(&member.1)?, member))).min()
}

fn check_downgrade(wanted: &str, members: &[Release]) -> Result<()> {
    match parse(wanted).zip(oldest(members)) {
        Some(((new, _), ((old, _), (name, version)))) if new < old => Err(Failure::new(format!(
            "etcd {wanted} is refused: {name} has {version}, and a cluster cannot go back to an \
             earlier minor version"
        ))),
        _ => Ok(()),
    }
}

fn check_upgrade(wanted: &str, members: &[Release]) -> Result<()> {
    let Some(((new, _), ((old, patch), (name, version)))) = parse(wanted).zip(oldest(members))
    else {
        return Ok(());
    };
    let next = (old.0, old.1.saturating_add(1));
    let first = match old {
        (3, 5) if new > old && patch < PATCH_BEFORE_3_6 => {
            format!("3.5.{PATCH_BEFORE_3_6} or a later 3.5")
        }
        _ if new > next => format!("{}.{}, as no minor version can be skipped", next.0, next.1),
        _ => return Ok(()),
    };
    Err(Failure::new(format!(
        "etcd {wanted} is refused: {name} has {version}; first take every member to {first}"
    )))
}

/// Checks `wanted` for `own` against the members that answer, which needs no quorum.
pub async fn check_against_cluster(wanted: &str, own: &Site, survey: &Survey) -> Result<()> {
    let Some(cluster) = survey.cluster()? else { return Ok(()) };
    let connector = survey.connector(&own.host).await.ok();
    let running = async |site: &Site| {
        let status = connector.as_ref()?.open(&site.endpoint()).await.ok()?.status().await.ok()?;
        (status.cluster == cluster).then_some(status.version)
    };
    if own.data.is_some() && running(own).await.as_deref() == Some(wanted) {
        return Ok(());
    }
    let holders: Vec<_> = survey.sites.iter().filter(|site| site.holds(cluster)).collect();
    let mut asked = Vec::new();
    for site in &holders {
        asked.push(running(site));
    }
    let (mut live, mut stopped) = (Vec::new(), Vec::new());
    for (site, version) in holders.iter().zip(join_all(asked).await) {
        match version {
            Some(version) => live.push((site.id().to_owned(), version)),
            None => stopped.extend(last_started(site).await.map(|it| (site.id().to_owned(), it))),
        }
    }
    // A stopped member may have failed on its new binary, and must be able to go back.
    if live.is_empty() {
        return check_upgrade(wanted, &stopped);
    }
    check_upgrade(wanted, &live)?;
    check_downgrade(wanted, &[live, stopped].concat())
}

async fn last_started(site: &Site) -> Option<String> {
    let settings = unit::settings_in_use(&*site.host).await.ok()??;
    let binary = unit::setting(&settings, "MEMBER_BINARY")?;
    program::version(&*site.host, Path::new(&binary)).await.ok()?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_safe_steps_are_taken() {
        for (wanted, running, refusal) in [
            ("3.5.16", "3.4.23 3.4.23", None),
            ("3.5.9", "3.5.16", None),
            ("3.4.23", "3.5.16 3.4.23", None),
            ("3.6.0-rc.1", "3.5.26 3.6.1 3.5.100", None),
            ("3.7.0", "3.6.0", None),
            ("3.4.23", "3.5.16 3.5.16", Some("cannot go back")),
            ("3.6.4", "3.5.30 3.4.23", Some("to 3.5, as no minor")),
            ("3.7.0", "3.5.30", Some("to 3.6, as no minor")),
            ("4.0.0", "3.6.0", Some("to 3.7, as no minor")),
            ("3.6.4", "3.5.30 3.5.9", Some("has 3.5.9; first take every member to 3.5.26")),
        ] {
            let members: Vec<_> = running.split(' ').map(|it| ("h".into(), it.into())).collect();
            match (check_step(wanted, &members), refusal) {
                (Ok(()), None) => {}
                (Err(failure), Some(words)) if failure.message.contains(words) => {}
                (other, _) => panic!("{running} to {wanted}: {other:?}"),
            }
        }
    }
}
