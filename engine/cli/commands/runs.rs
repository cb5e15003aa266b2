//! `runs`: the records of earlier runs.

use saltmarsh_fleet::record::{Record, Records};
use saltmarsh_model::duration::describe;
use saltmarsh_model::{Diagnostic, Map, Status, Value};

use super::CommandError;
use crate::arguments::{Format, Runs, Settings};
use crate::exit::Exit;
use crate::history::{self, LAST};
use crate::output::summary::count;
use crate::output::{Output, Style, json};
use crate::places;

pub fn run(what: Runs, settings: &Settings, output: &Output) -> Result<Exit, CommandError> {
    let records = Records::in_folder(&places::state_folder()?);
    match what {
        Runs::List { .. } => list(&records, settings.format(Format::DATA)?, output),
        Runs::Show { id } => {
            let format = settings.format(Format::REPORT)?;
            let record = history::find(&records, id.as_deref().unwrap_or(LAST))?;
            if matches!(format, Format::Json | Format::Yaml) {
                let results = serde_json::to_value(json::Results(&record.report))
                    .and_then(serde_json::from_value::<Value>);
                let results = results.map_err(|error| Diagnostic::error(error.to_string()))?;
                output.data(
                    format,
                    &facts(&record)
                        .with("settings", record.origin.settings)
                        .with("results", results),
                );
                return Ok(Exit::Done);
            }
            output.stored_report(format, &record.report, &record.origin, settings.verbose);
            if record.exit.is_none() {
                output.warning("the run has not finished: it is still going, or it died");
            }
        }
    }
    Ok(Exit::Done)
}

/// Newest first.
fn list(records: &Records, format: Format, output: &Output) {
    let mut rows = Vec::new();
    for id in records.ids().iter().rev() {
        match records.read(id) {
            Ok(record) if format == Format::Text => write_row(&record, output),
            Ok(record) => rows.push(facts(&record)),
            Err(cause) => output.warning(&cause),
        }
    }
    if format != Format::Text {
        output.data(format, &rows);
    }
}

fn write_row(record: &Record, output: &Output) {
    let Record { origin, report, exit, .. } = record;
    let (style, ending) = match exit {
        Some(0) => (Style::Good, "ok".to_owned()),
        Some(code) => (Style::Bad, format!("exit {code}")),
        None => (Style::Wait, "unfinished".to_owned()),
    };
    let commit = origin
        .commit
        .iter()
        .map(|commit| format!("  {commit:.8}{}", if origin.dirty { "+" } else { "" }));
    let (hosts, took) = (count(report.targets().count(), "host"), describe(report.duration()));
    let mut row = output.text();
    row.put(Style::Strong, &origin.id).plain("  ").put(style, &format!("{ending:10}"));
    let target = origin.settings.field("target").map(|it| format!(" ({it})")).unwrap_or_default();
    row.plain(&format!(
        "  {}  {hosts}{target}, {} changed, {took}",
        origin.states.join(","),
        changed(record)
    ));
    output.result(
        row.put(Style::Faint, &format!("  {}{}", origin.who, commit.collect::<String>()))
            .end_line(),
    );
}

fn changed(record: &Record) -> u64 {
    let states = record.report.targets().flat_map(|host| host.states());
    states.filter(|(_, result)| result.outcome.status == Status::Changed).count() as u64
}

fn facts(record: &Record) -> Map {
    let Record { origin, plan, report, exit } = record;
    Map::new()
        .with("id", &origin.id)
        .with("time", &origin.time)
        .with("who", &origin.who)
        .with("folder", origin.folder.display().to_string())
        .with("commit", origin.commit.clone())
        .with("dirty", origin.dirty)
        .with("states", origin.states.clone())
        .with("plan", plan.clone())
        .with("exit", exit.map(u32::from))
        .with("duration", report.duration().as_secs_f64() * 1000.0)
        .with("changed", changed(record))
        .with("hosts", report.targets().map(|host| &host.outline.id).collect::<Value>())
        .with("failed_hosts", history::failed_hosts(record))
}
