//! From the states on the command line to a job.

use saltmarsh_fleet::{Faults, Job};

use crate::arguments::States;
use crate::project::Project;

pub async fn job(project: &Project, states: &States, targets: Vec<usize>) -> Result<Job, Faults> {
    let (request, filter) = (project.request(states.selection(), targets)?, states.filter());
    match states.orchestrate.is_empty() {
        true => Job::compile_part(&project.fleet, &request, &filter).await,
        false => Job::orchestrate(&project.fleet, &request, &filter).await,
    }
}
