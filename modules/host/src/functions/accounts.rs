//! `user.*` and `group.*`. An account that does not exist gives an empty answer.

use std::collections::BTreeSet;

use saltmarsh_model::Map;

use super::Named;
use crate::{Observer, Result};

pub(super) fn user_info(named: Named, host: &Observer<'_>) -> Result<Map> {
    let Some(user) = host.user(&named.name)? else { return Ok(Map::new()) };
    let mut info = Map::new()
        .with("gid", user.gid)
        .with("groups", list_groups(named, host)?)
        .with("home", user.home.display().to_string())
        .with("name", user.name)
        .with("passwd", "x")
        .with("shell", user.shell)
        .with("uid", user.uid);
    let mut details = user.gecos.splitn(5, ',');
    for key in ["fullname", "roomnumber", "workphone", "homephone", "other"] {
        info.set(key, details.next().unwrap_or_default());
    }
    Ok(info)
}

pub(super) fn list_groups(Named { name }: Named, host: &Observer<'_>) -> Result<Vec<String>> {
    let Some(user) = host.user(&name)? else { return Ok(Vec::new()) };
    let groups =
        host.memberships(&user.name)?.into_iter().chain(host.group(&user.gid.to_string())?);
    Ok(Vec::from_iter(groups.map(|group| group.name).collect::<BTreeSet<_>>()))
}

pub(super) fn primary_group(Named { name }: Named, host: &Observer<'_>) -> Result<String> {
    Ok(host.known_group(&host.known_user(&name)?.gid.to_string())?.name)
}

pub(super) fn group_info(Named { name }: Named, host: &Observer<'_>) -> Result<Map> {
    let Some(group) = host.group(&name)? else { return Ok(Map::new()) };
    Ok(Map::new()
        .with("name", group.name)
        .with("passwd", "x")
        .with("gid", group.gid)
        .with("members", group.members))
}
