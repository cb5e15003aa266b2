//! `fetch`: one file from every host.

use std::path::Component;

use saltmarsh_fleet::Gathered;
use saltmarsh_model::{Diagnostic, Map, Value};

use super::{CommandError, Context};
use crate::arguments::{Fetch, Format};
use crate::exit::Exit;
use crate::output::summary;

pub async fn run(context: &mut Context<'_>, what: Fetch) -> Result<Exit, CommandError> {
    let (project, output) = (context.project, context.output);
    let Fetch { path, folder, timeout } = what;
    let format = project.settings.format(Format::DATA)?;
    let goes_up = path.components().any(|part| part == Component::ParentDir);
    if path.is_relative() || goes_up || path.file_name().is_none() {
        let message = format!("{} is not a file's absolute path without `..`", path.display());
        return Err(Diagnostic::error(message).into());
    }
    let timeout = project.settings.deadline.map_or(timeout, |deadline| deadline.min(timeout));
    let fetch = async {
        let targets = project.targets().await?;
        let _status =
            output.status(&format!("fetching from {}", summary::count(targets.len(), "host")));
        Ok(project.fleet.fetch(&targets, &path, &folder, timeout).await)
    };
    let Gathered { found, problems, faults } = context.abandonable(fetch).await?;
    faults.or_else(())?;

    let id = |host: usize| project.fleet.host(host).id.as_str();
    let error =
        |message: &str| Value::from(Map::new().with("error", &*output.secrets().text(message)));
    let (mut results, mut lines) = (Map::new(), output.text());
    for (host, copy) in &found {
        match copy {
            Ok(copy) => {
                results.set(id(*host), copy.display().to_string());
                lines.plain(&format!("{}: {}", id(*host), copy.display())).end_line();
            }
            Err(message) => {
                results.set(id(*host), error(message));
                output.error(&format!("{}: {message}", id(*host)));
            }
        }
    }
    for (host, problem) in &problems {
        results.set(id(*host), error(&problem.to_string()));
        output.message(&summary::problem(output, id(*host), problem));
    }
    match format {
        Format::Text => output.result(&lines),
        _ => output.value(format, &results.into()),
    }
    Ok(match (found.iter().any(|(_, copy)| copy.is_err()), problems.is_empty()) {
        (true, _) => Exit::Failed,
        (false, false) => Exit::Unreachable,
        (false, true) => Exit::Done,
    })
}
