//! `show`: what saltmarsh knows of hosts, or has compiled for them.

mod file;
mod pillar;

use std::sync::Arc;

use indexmap::IndexMap;
use saltmarsh_fleet::Gathered;
use saltmarsh_fleet::inventory::Host;
use saltmarsh_model::{Map, Value};
use saltmarsh_secrets::Secrets;

use super::{CommandError, Context, lowstate};
use crate::arguments::{Format, ShowFleet, States};
use crate::exit::Exit;
use crate::output::{graph, json, summary};

pub async fn run(context: &mut Context<'_>, what: ShowFleet) -> Result<Exit, CommandError> {
    let fleet = &context.project.fleet;
    match what {
        ShowFleet::Hosts => hosts(context).await,
        ShowFleet::Graph(states) => fleet_graph(context, &states).await,
        ShowFleet::Grains => {
            let gather = async |hosts: &[usize]| fleet.grains(hosts).await;
            let redacted = |grains: Arc<Map>, secrets: &Secrets| {
                let mut grains = Arc::unwrap_or_clone(grains);
                grains.values_mut().for_each(|grain| secrets.value(grain));
                grains.into()
            };
            per_host(context, gather, redacted).await
        }
        ShowFleet::File { file, names } => file::run(context, &file, &States::named(names)).await,
        ShowFleet::Pillar { key, origin: true } => pillar::origins(context, key.as_deref()).await,
        ShowFleet::Pillar { key: Some(key), .. } => pillar::value(context, &key).await,
        ShowFleet::Pillar { .. } => {
            let gather = async |hosts: &[usize]| {
                fleet.render(hosts, |_, _, scope| Ok(scope.facts.pillar.clone())).await
            };
            let redacted = |pillar: Arc<Map>, secrets: &Secrets| {
                let mut pillar = Arc::unwrap_or_clone(pillar);
                secrets.map(&mut pillar);
                pillar.into()
            };
            per_host(context, gather, redacted).await
        }
        ShowFleet::Top => {
            let top = |names: IndexMap<String, Vec<String>>| match names.is_empty() {
                true => Map::new().with("base", Value::List(Vec::new())),
                false => Map::from_iter(names),
            };
            let gather = async |hosts: &[usize]| {
                fleet
                    .render(hosts, move |fleet, _, scope| {
                        fleet.tree.top_by_environment(scope).map(top)
                    })
                    .await
            };
            per_host(context, gather, |top, _| top.into()).await
        }
        ShowFleet::Lowstate(states) => {
            let gather = async |hosts: &[usize]| {
                let selection = states.selection();
                fleet
                    .render(hosts, move |fleet, _, scope| fleet.tree.lowstate(scope, &selection))
                    .await
            };
            per_host(context, gather, lowstate::redacted).await
        }
    }
}

async fn per_host<T>(
    context: &mut Context<'_>,
    gather: impl AsyncFnOnce(&[usize]) -> Gathered<T>,
    redacted: impl Fn(T, &Secrets) -> Value,
) -> Result<Exit, CommandError> {
    let (project, output) = (context.project, context.output);
    let format = project.settings.format(Format::DATA)?;
    let (found, exit) = gathered(context, format, gather).await?;
    let entry = |(id, data)| (id, redacted(data, output.secrets()));
    let found = Value::Map(found.into_iter().map(entry).collect());
    output.value(format, &found);
    super::leave_to_exit(found);
    Ok(exit)
}

/// What each host has, by its id. Those that cannot be reached are reported, and set the exit code.
async fn gathered<'a, T>(
    context: &mut Context<'a>,
    format: Format,
    gather: impl AsyncFnOnce(&[usize]) -> Gathered<T>,
) -> Result<(Vec<(&'a str, T)>, Exit), CommandError> {
    let (project, output) = (context.project, context.output);
    let targets = context.abandonable(project.targets()).await?;
    let Gathered { found, problems, faults } =
        context.abandonable(async { Ok(gather(&targets).await) }).await?;

    let id = |host: usize| project.fleet.host(host).id.as_str();
    for (host, problem) in &problems {
        output.message(&summary::problem(output, id(*host), problem));
    }
    if !faults.is_empty() {
        if format != Format::Text {
            output.data(
                format,
                &json::errors(&faults, targets.into_iter().map(id), output.secrets()),
            );
        }
        return Err(faults.into());
    }
    let found = found.into_iter().map(|(host, data)| (id(host), data)).collect();
    Ok((found, if problems.is_empty() { Exit::Done } else { Exit::Unreachable }))
}

async fn hosts(context: &mut Context<'_>) -> Result<Exit, CommandError> {
    let (project, output) = (context.project, context.output);
    let format = project.settings.format(Format::DATA)?;
    let targets = context.abandonable(project.targets()).await?;
    let hosts = targets.into_iter().map(|host| project.fleet.host(host));
    output.data(
        format,
        &hosts.map(|host| (&host.id, describe(host, output.secrets()))).collect::<Map>(),
    );
    Ok(Exit::Done)
}

fn describe(host: &Host, secrets: &Secrets) -> Map {
    let access = &host.access;
    let mut description = Map::new()
        .with("host", &access.destination)
        .with("user", access.user.clone())
        .with("port", access.port)
        .with("sudo", access.sudo.then_some(true))
        .with("groups", host.groups.clone())
        .with("grains", host.grains.clone());
    description.retain(|_, value| Value::is_truthy(value));
    for name in ["host", "user", "port", "grains"] {
        description.field_mut(name).into_iter().for_each(|value| secrets.value(value));
    }
    description
}

async fn fleet_graph(context: &mut Context<'_>, states: &States) -> Result<Exit, CommandError> {
    let (project, output) = (context.project, context.output);
    let format =
        project.settings.format(&[Format::Text, Format::Dot, Format::Mermaid, Format::Json])?;
    let compile = async { super::compile::job(project, states, project.targets().await?).await };
    let job = context.abandonable(compile).await?;
    let picture = graph::Picture::of(&job.graph, &job.outline(), output.secrets());
    match format {
        Format::Json => output.data(format, &picture),
        Format::Dot => output.result(picture.dot(output).already_redacted()),
        Format::Mermaid => output.result(picture.mermaid(output).already_redacted()),
        _ => output.result(picture.text(output).already_redacted()),
    }
    for (host, problem) in job.problems() {
        output.message(&summary::problem(output, &project.fleet.host(host).id, problem));
    }
    Ok(if job.problems().next().is_none() { Exit::Done } else { Exit::Unreachable })
}
