//! `user.*` and `group.*`. An account that does not exist gives an empty answer.

use std::collections::BTreeSet;

use saltmarsh_model::{Map, Value};

use super::declare::{Named, Nothing, functions};
use crate::process::Command;
use crate::{Observer, Result, name_service};

const COMMENT_FIELDS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

functions! {
    /// A user's `name`, `uid`, `gid`, `groups`, `home`, `shell` and comment fields. Empty if there
    /// is no such user.
    "user.info": user_info(&["name"]), ReadsHost(|_| some_user());
    /// The names of all groups that a user is in.
    "user.list_groups": list_groups(&["name"]), ReadsHost(|_| Value::List(Vec::new()));
    /// The names of all users, sorted.
    "user.list_users": list_users(&[]), ReadsHost(|_| vec!["root"]);
    /// The name of a user's primary group.
    "user.primary_group": primary_group(&["name"]), ReadsHost(|_| "");
    /// A group's `name`, `gid` and `members`. Empty if there is no such group.
    "group.info": group_info(&["name"]), ReadsHost(|_| some_group());
}

fn user_info(named: Named, host: &Observer<'_>) -> Result<Map> {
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
    for key in COMMENT_FIELDS {
        info.set(key, details.next().unwrap_or_default());
    }
    Ok(info)
}

fn list_groups(Named { name }: Named, host: &Observer<'_>) -> Result<Vec<String>> {
    let Some(user) = host.user(&name)? else { return Ok(Vec::new()) };
    let mut groups = host.memberships(&user.name)?;
    for gid in host.directory_memberships(&user.name)?.into_iter().chain([user.gid]) {
        groups.extend(host.group(&gid.to_string())?);
    }
    Ok(Vec::from_iter(groups.into_iter().map(|group| group.name).collect::<BTreeSet<_>>()))
}

fn list_users(_: Nothing, host: &Observer<'_>) -> Result<Vec<String>> {
    let mut names = BTreeSet::from_iter(host.local_user_names()?);
    if name_service::sources("passwd") != ["files"] {
        let listed = host.probe(&Command::system("getent").arg("passwd"))?;
        let listed = listed.stdout_text();
        names.extend(listed.lines().filter_map(|line| Some(line.split_once(':')?.0.to_owned())));
    }
    Ok(Vec::from_iter(names))
}

fn primary_group(Named { name }: Named, host: &Observer<'_>) -> Result<String> {
    Ok(host.known_group(&host.known_user(&name)?.gid.to_string())?.name)
}

fn group_info(Named { name }: Named, host: &Observer<'_>) -> Result<Map> {
    let Some(group) = host.group(&name)? else { return Ok(Map::new()) };
    Ok(Map::new()
        .with("name", group.name)
        .with("passwd", "x")
        .with("gid", group.gid)
        .with("members", group.members))
}

fn some_user() -> Map {
    let texts = ["name", "home", "passwd", "shell"].into_iter().chain(COMMENT_FIELDS);
    let user: Map = texts.map(|key| (key, "")).collect();
    user.with("uid", 0).with("gid", 0).with("groups", Value::List(Vec::new()))
}

fn some_group() -> Map {
    let group = Map::new().with("name", "").with("passwd", "");
    group.with("gid", 0).with("members", Value::List(Vec::new()))
}
