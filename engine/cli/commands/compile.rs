//! From the states on the command line to a job.

use saltmarsh_fleet::{Faults, Job};

use crate::arguments::States;
use crate::project::Project;

pub async fn job(project: &Project, states: &States, targets: Vec<usize>) -> Result<Job, Faults> {
    Job::compile(&project.fleet, &project.request(states.selection(), targets)?).await
}
