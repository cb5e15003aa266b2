//! `disconnect`: closes the connections that `--persist` has kept.

use saltmarsh_fleet::transport::close_kept;
use saltmarsh_model::Diagnostic;

use super::{CommandError, in_project};
use crate::arguments::{Format, Settings};
use crate::exit::Exit;
use crate::output::{Output, summary};
use crate::project::Purpose;

pub async fn run(settings: Settings, output: &Output) -> Result<Exit, CommandError> {
    settings.format(&[Format::Text])?;
    let Settings { inventory, target, failed, local, .. } = &settings;
    if inventory.is_none() && target.is_none() && failed.is_none() && !local {
        return close(None, output).await;
    }
    in_project(settings, Purpose::Show, output, async |context| {
        let project = context.project;
        let targets = context.abandonable(project.targets()).await?;
        let ids = Vec::from_iter(targets.iter().map(|&host| project.fleet.host(host).id.as_str()));
        close(Some(&ids), output).await
    })
    .await
}

async fn close(hosts: Option<&[&str]>, output: &Output) -> Result<Exit, CommandError> {
    let closed = close_kept(hosts).await.map_err(Diagnostic::error)?;
    let line = format!("closed {}", summary::count(closed, "connection"));
    output.result(output.text().plain(&line).end_line());
    Ok(Exit::Done)
}
