//! One graph for the fleet: requisites between hosts, rollouts and the mine.

mod graph;
mod mine;
mod requisites;
mod rollouts;

use crate::support::Project;

/// Hosts that are all this machine, each with its own runner, lock and journal. They share
/// `$ROOT`, so a test can see in which order they did things.
pub fn local_hosts(hosts: &[&str]) -> Project {
    let project = Project::new();
    let line = |host: &&str| format!("{host} ansible_connection=local\n");
    project.write("roster", &format!("[all]\n{}", hosts.iter().map(line).collect::<String>()));
    project
}
