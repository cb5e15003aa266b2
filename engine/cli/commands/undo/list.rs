//! `runs list --hosts`.

use saltmarsh_fleet::list_hosts;
use saltmarsh_model::history::{Heading, StepSummary, Summary};
use saltmarsh_model::{Map, Value};

use crate::arguments::Format;
use crate::commands::{CommandError, Context};
use crate::exit::Exit;
use crate::output::Style;
use crate::output::summary::count;

/// Newest first.
pub async fn list(context: &mut Context<'_>) -> Result<Exit, CommandError> {
    let (project, output) = (context.project, context.output);
    let format = project.settings.format(Format::DATA)?;
    let targets = context.abandonable(project.targets()).await?;
    let histories = super::read(context, &targets).await?;
    let (id, mut rows) = (|host: usize| project.fleet.host(host).id.as_str(), Vec::new());
    for (heading, hosts) in histories.by_run() {
        if format != Format::Text {
            let hosts =
                hosts.iter().fold(Map::new(), |all, (host, it)| all.with(id(*host), facts(it)));
            let run = Map::new()
                .with("id", &heading.run)
                .with("time", time(heading))
                .with("who", &heading.who);
            rows.push(run.with("undoes", heading.undoes.clone()).with("hosts", hosts));
            continue;
        }
        let states = count(hosts.iter().map(|it| acts(it.1).count()).sum(), "state");
        let mut row = output.text();
        row.put(Style::Strong, &heading.run);
        row.plain(&format!("  {states} on {}", list_hosts(hosts.iter().map(|it| id(it.0)))));
        let partial = hosts.iter().filter(|(_, it)| it.is_incomplete || it.damage.is_some());
        let partial = list_hosts(partial.map(|it| id(it.0)));
        if !partial.is_empty() {
            row.put(Style::Bad, &format!("  incomplete on {partial}"));
        }
        output.result(row.put(Style::Faint, &format!("  {}", describe(heading))).end_line());
    }
    if format != Format::Text {
        let mut rows = Value::from(rows);
        output.secrets().value(&mut rows);
        output.data(format, &rows);
    }
    Ok(super::show_problems(context, &histories))
}

pub fn describe(heading: &Heading) -> String {
    let undoes = heading.undoes.as_ref().map(|run| format!(", an undo of {run}"));
    format!("made by {} at {}{}", heading.who, time(heading), undoes.unwrap_or_default())
}

fn time(heading: &Heading) -> String {
    let time = jiff::Timestamp::from_second(heading.started.try_into().unwrap_or_default());
    time.unwrap_or_default().strftime("%FT%TZ").to_string()
}

/// A delegated state is listed where it did its work.
fn acts(summary: &Summary) -> impl Iterator<Item = &StepSummary> {
    summary.steps.iter().filter(|it| it.note.delegate.is_none())
}

fn facts(summary: &Summary) -> Map {
    let state = |step: &StepSummary| {
        Map::new()
            .with("id", &step.note.id)
            .with("function", &step.note.function)
            .with("for_host", step.note.visitor.clone())
            .with("actions", step.actions.clone())
            .with("not_undoable", step.lasting.clone())
    };
    Map::new()
        .with("complete", !summary.is_incomplete && summary.damage.is_none())
        .with("damage", summary.damage.clone())
        .with("states", acts(summary).map(state).collect::<Value>())
}
