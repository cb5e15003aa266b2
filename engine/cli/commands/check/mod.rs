//! `check`: every problem in a tree, found without touching a host.

mod migration;

use std::collections::{BTreeSet, HashSet};

use saltmarsh_fleet::{Faults, Job, Request, is_unchecked};
use saltmarsh_model::{Diagnostic, Location, Map, Severity};
use saltmarsh_sls::Selection;

use self::migration::Migration;
use super::{CommandError, Context};
use crate::arguments::{Format, States};
use crate::exit::Exit;
use crate::output::summary::count;
use crate::output::{Style, json};
use crate::project::Project;

pub async fn run(context: &mut Context<'_>, names: Vec<String>) -> Result<Exit, CommandError> {
    let (project, output) = (context.project, context.output);
    let format = project.settings.format(Format::DATA)?;
    let (faults, migration) = context.abandonable(examine(project, names)).await?;

    let errors = faults.0.keys().filter(|fault| fault.severity == Severity::Error).count();
    output.faults(&faults, Some(&project.fleet.tree));
    if format == Format::Text {
        let unchecked = faults.0.keys().filter(|fault| is_unchecked(fault)).count();
        let warnings = faults.0.len() - errors - unchecked;
        let mut counts = format!("{}, {}", count(errors, "error"), count(warnings, "warning"));
        if unchecked > 0 {
            counts += &format!(", {unchecked} not checked");
        }
        let mut text = output.text();
        text.put(if errors == 0 { Style::Good } else { Style::Bad }, &counts).end_line();
        migration.iter().for_each(|migration| migration.write(&mut text));
        output.result(text.already_redacted());
    } else {
        let data = Map::new().with("problems", json::problems(&faults, output.secrets()));
        output.data(format, &data.with("migration", migration.map(|it| it.data())));
    }
    Ok(if errors == 0 { Exit::Done } else { Exit::BadInput })
}

/// There is no migration if nothing says which host gets which states.
async fn examine(
    project: &Project,
    names: Vec<String>,
) -> Result<(Faults, Option<Migration>), Faults> {
    let tree = &project.fleet.tree;
    let whole_tree = names.is_empty();
    let selection =
        if whole_tree { Selection::Highstate } else { States::named(names).selection() };
    let request = project.request(selection, project.targets().await?)?;
    let has_top = tree.has_top();
    let mut faults = Faults::from(if whole_tree { tree.unsupported() } else { Vec::new() });
    let mut seen = HashSet::new();
    let mut migration = None;
    if has_top || !whole_tree {
        let (fleet, found) = (&project.fleet, compile(project, &request, &mut seen).await);
        let hosts = Vec::from_iter(request.targets.iter().map(|&it| fleet.host(it).id.clone()));
        let ids =
            |hosts: BTreeSet<usize>| hosts.iter().map(|&it| fleet.host(it).id.clone()).collect();
        let needs =
            fleet.needs_of_salt().into_iter().map(|(function, hosts)| (function, ids(hosts)));
        migration = Some(Migration::of(&hosts, &found, needs.collect(), fleet.secrets()));
        add_new(&mut faults, found);
    }
    if !whole_tree {
        return Ok((faults, migration));
    }
    if project.state_roots().next().is_none() {
        faults.add_general(
            Diagnostic::error("there are no state files").help("name their folder with --states"),
        );
    }

    let tops =
        project.fleet.render(&request.targets, |fleet, _, scope| fleet.tree.top(scope)).await;
    seen.extend(tops.found.into_iter().flat_map(|(_, names)| names));
    for name in tree.sls_names() {
        if seen.contains(&name) || is_shipped(project, &name) {
            continue;
        }
        let alone = Request {
            selection: Selection::Sls(vec![name]),
            targets: request.targets.iter().copied().take(1).collect(),
            batching: None,
        };
        let found = compile(project, &alone, &mut seen).await.0.into_keys();
        // Out of its place, an SLS may lack the pillar and the other states that it counts on.
        let unused = |fault: Diagnostic| match has_top {
            true => Diagnostic { severity: Severity::Warning, ..fault }
                .note("the top file gives this SLS to no host here, so it was compiled alone"),
            false => fault,
        };
        add_new(&mut faults, found.map(unused).collect::<Vec<_>>().into());
    }
    Ok((faults, migration))
}

/// Adds the SLS that took part to `seen`.
async fn compile(project: &Project, request: &Request, seen: &mut HashSet<String>) -> Faults {
    match Job::compile(&project.fleet, request).await {
        Ok(job) => {
            seen.extend(
                job.outline()
                    .iter()
                    .flat_map(|host| &host.states)
                    .map(|state| state.sls.to_string()),
            );
            let (conflicts, mut faults) = (job.conflicts(), job.remarks);
            faults.merge(conflicts);
            faults
        }
        Err(faults) => faults,
    }
}

/// The same fault may be met again through another include.
fn add_new(faults: &mut Faults, mut found: Faults) {
    let essence = |fault: &Diagnostic| -> (String, Option<Location>) {
        (fault.message.clone(), fault.labels.first().map(|label| label.location.clone()))
    };
    let known: HashSet<_> = faults.0.keys().map(essence).collect();
    found.0.retain(|fault, _| !known.contains(&essence(fault)));
    faults.merge(found);
}

fn is_shipped(project: &Project, sls: &str) -> bool {
    let path = sls.replace('.', "/");
    let files = [format!("salt://{path}.sls"), format!("salt://{path}/init.sls")];
    files.iter().any(|url| {
        matches!(project.fleet.tree.file(url), Ok(Some(saltmarsh_sls::SourceFile::Shipped(_))))
    })
}
