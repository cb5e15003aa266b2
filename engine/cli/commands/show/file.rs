//! `show file`: a file as it would be rendered for each host.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use saltmarsh_fleet::review::{FileSearch, RenderedFile};
use saltmarsh_fleet::{Faults, Job, list_hosts};
use saltmarsh_model::{Diagnostic, Map};

use crate::arguments::{Format, States};
use crate::commands::{CommandError, Context, compile};
use crate::exit::Exit;
use crate::output::{Output, Style, heading, summary};

pub async fn run(
    context: &mut Context<'_>,
    wanted: &str,
    states: &States,
) -> Result<Exit, CommandError> {
    let (project, output) = (context.project, context.output);
    let format = project.settings.format(Format::DATA)?;
    let id = |host: usize| project.fleet.host(host).id.as_str();
    let search = async {
        let targets = project.targets().await?;
        let job = Arc::new(compile::job(project, states, targets.clone()).await?);
        let (mut found, mut faults, mut exit) = (Vec::new(), Faults::default(), Exit::Done);
        for host in targets {
            if let Some((_, problem)) = job.problems().find(|(other, _)| *other == host) {
                output.message(&summary::problem(output, id(host), problem));
                exit = Exit::Unreachable;
                continue;
            }
            match job.render_file(host, wanted).await {
                Ok(search) => found.push((id(host), search)),
                Err(fault) => faults.add(id(host), [fault]),
            }
        }
        faults.or_else((job, found, exit))
    };
    let (job, found, exit) = context.abandonable(search).await?;

    let (found, without): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|it| !it.1.files.is_empty());
    if found.is_empty() && exit == Exit::Done {
        return Err(not_found(&job, wanted, &without).into());
    } else if !without.is_empty() {
        let hosts = list_hosts(without.iter().map(|(host, _)| *host));
        output.warning(&format!("no state writes `{wanted}` on {hosts}"));
    }
    for (id, function) in others(&found) {
        output.warning(&format!("{id} ({function}) also edits it, which is not shown"));
    }
    let mut files: IndexMap<&RenderedFile, Vec<&str>> = IndexMap::new();
    for (host, search) in &found {
        search.files.iter().for_each(|file| files.entry(file).or_default().push(host));
    }
    print(&files, format, output)?;
    Ok(exit)
}

fn print(
    files: &IndexMap<&RenderedFile, Vec<&str>>,
    format: Format,
    output: &Output,
) -> Result<(), Diagnostic> {
    let secrets = output.secrets();
    let mut data: IndexMap<&str, Vec<Map>> = IndexMap::new();
    for (file, hosts) in files {
        let (id, path) = (secrets.text(&file.id), file.path.to_string_lossy());
        let path = secrets.text(&path);
        let text = std::str::from_utf8(&file.contents).ok();
        let shown = text.map(|text| secrets.text(text));
        if shown.as_deref() != text {
            output.warning(&format!("secrets in {path} are masked"));
        }
        let binary = format!("{path} is not UTF-8 text; it has {} bytes", file.contents.len());
        match (format, shown) {
            // One file alone is printed as it is, so that it can be piped.
            (Format::Text, Some(shown)) if files.len() == 1 => output.file(&shown),
            (Format::Text, None) if files.len() == 1 => return Err(Diagnostic::error(binary)),
            (Format::Text, shown) => {
                let mut text = output.text();
                text.put(Style::Strong, &format!("{}: {path}", heading(hosts)));
                text.put(Style::Faint, &format!("  {id}")).end_line();
                match shown {
                    Some(shown) => text.block(2, Style::Plain, &shown),
                    None => text.block(2, Style::Wait, &binary),
                };
                output.result(text.end_line().already_redacted());
            }
            (_, shown) => {
                let entry = Map::new().with("id", &*id).with("path", &*path);
                let entry = entry.with("contents", shown.as_deref());
                hosts.iter().for_each(|host| data.entry(host).or_default().push(entry.clone()));
            }
        }
    }
    if format != Format::Text {
        output.data(format, &data);
    }
    Ok(())
}

fn others<'a>(searches: &'a [(&str, FileSearch)]) -> IndexSet<&'a (String, String)> {
    searches.iter().flat_map(|(_, search)| &search.others).collect()
}

fn not_found(job: &Job, wanted: &str, searches: &[(&str, FileSearch)]) -> Diagnostic {
    if let Some((id, function)) = others(searches).first() {
        return Diagnostic::error(format!("{id} ({function}) gives no file its whole contents"))
            .help("`saltmarsh plan` shows what it would change");
    }
    let outline = job.outline();
    let states = outline.iter().flat_map(|host| &host.states);
    let files = states.filter(|state| state.function.starts_with("file."));
    let names: IndexSet<&str> = files.flat_map(|it| [it.id.as_str(), it.name.as_str()]).collect();
    Diagnostic::error(format!("no state has the ID `{wanted}`, or writes a file with that path"))
        .help("if its SLS is not in the highstate, name that too")
        .suggest(wanted, names)
}
