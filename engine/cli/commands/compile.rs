//! From the states on the command line to a job.

use saltmarsh_fleet::{Faults, Job, Orphans, Treatment};
use saltmarsh_model::Diagnostic;
use saltmarsh_sls::Selection;

use crate::arguments::States;
use crate::project::Project;

pub async fn job(project: &Project, states: &States, targets: Vec<usize>) -> Result<Job, Faults> {
    let (request, mut filter) = (project.request(states.selection(), targets)?, states.filter());
    let treatment = match (states.prune, states.forget) {
        (true, _) => Treatment::Prune,
        (_, true) => Treatment::Forget,
        _ => Treatment::List,
    };
    if request.selection == Selection::Highstate {
        if states.orchestrate.is_empty() {
            project.fleet.start_logins(&request.targets);
        }
        filter.orphans =
            Some(Orphans { project: crate::origin::project(project).await, treatment });
    } else if treatment != Treatment::List {
        let flag = if states.prune { "--prune" } else { "--forget" };
        let fault = Diagnostic::error(format!("{flag} needs `highstate`"));
        return Err(fault.help("only a whole highstate says what is no longer declared").into());
    }
    match states.orchestrate.is_empty() {
        true => Job::compile_part(&project.fleet, &request, &filter).await,
        false => Job::orchestrate(&project.fleet, &request, &filter).await,
    }
}
