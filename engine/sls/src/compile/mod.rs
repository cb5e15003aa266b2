//! From SLS documents to ordered chunks.
//!
//! `gather` renders the files into declarations. `extend` and `invert` edit those, `expand` makes
//! a state of each, `link` resolves requisites into edges, and `order` sorts the result.

mod arguments;
mod bounds;
mod declaration;
mod expand;
mod extend;
mod gather;
mod index;
mod invert;
mod link;
mod listen;
mod lowstate;
mod order;
mod parse;
mod requisite;

use std::sync::Arc;

use saltmarsh_model::{Chunk, Diagnostic, Map, Reference};

pub use index::Index;

use crate::render::Session;
use crate::top::{self, Assignment};
use expand::States;
use order::Step;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    Highstate,
    Sls(Vec<String>),
}

#[derive(Clone, Debug, Default)]
pub struct Compiled {
    /// In the order that they run, with listeners last.
    pub chunks: Vec<Chunk>,
    pub warnings: Vec<Diagnostic>,
}

/// As much as could be compiled, in spite of errors.
#[non_exhaustive]
pub struct Survey {
    pub compiled: Compiled,
    pub errors: Vec<Diagnostic>,
    /// The SLS files whose templates were given a stand-in for a host's answer.
    pub guessed_files: Vec<Arc<str>>,
    /// The top file was given one.
    pub guessed_top: bool,
}

#[derive(Default)]
struct Problems {
    guessed: Vec<Arc<str>>,
    guessed_top: bool,
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Problems {
    /// Records a failure, so that the work can go on and find more.
    fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }
}

/// A fault in a loop is found on each round, and reported once.
fn unique(all: Vec<Diagnostic>) -> Vec<Diagnostic> {
    indexmap::IndexSet::<Diagnostic>::from_iter(all).into_iter().collect()
}

pub fn highstate(session: &Arc<Session>) -> Result<Vec<Assignment>, Vec<Diagnostic>> {
    top::assignments(session)?.ok_or_else(|| {
        let error = Diagnostic::error("there is no top.sls in the state roots");
        vec![error.help("write one, or name the SLS files to apply instead of `highstate`")]
    })
}

pub fn chunks(
    session: &Arc<Session>,
    selection: &Selection,
    excluded: &[Reference],
) -> Result<Compiled, Vec<Diagnostic>> {
    let Survey { compiled, errors, .. } = survey(session, selection, excluded);
    if errors.is_empty() { Ok(compiled) } else { Err(errors) }
}

pub fn survey(session: &Arc<Session>, selection: &Selection, excluded: &[Reference]) -> Survey {
    let (states, steps, problems) = compile(session, selection, excluded);
    let mut chunks = order::arrange(states.chunks, &steps);
    listen::add_listeners(&mut chunks);
    Survey {
        compiled: Compiled { chunks, warnings: unique(problems.warnings) },
        errors: unique(problems.errors),
        guessed_files: problems.guessed,
        guessed_top: problems.guessed_top,
    }
}

pub fn lowstate(
    session: &Arc<Session>,
    selection: &Selection,
) -> Result<Vec<Map>, Vec<Diagnostic>> {
    let (states, steps, Problems { errors, .. }) = compile(session, selection, &[]);
    if errors.is_empty() { Ok(lowstate::describe(states, &steps)) } else { Err(unique(errors)) }
}

fn compile(
    session: &Arc<Session>,
    selection: &Selection,
    excluded: &[Reference],
) -> (States, Vec<Step>, Problems) {
    let mut problems = Problems::default();
    let stand_ins = session.scope.environment.stand_ins();
    let wanted: Vec<_> = match selection {
        Selection::Sls(names) => {
            names.iter().map(|name| (session.environment.clone(), name.clone(), None)).collect()
        }
        Selection::Highstate => {
            let assigned = highstate(session).map_err(|errors| problems.errors = errors);
            assigned
                .into_iter()
                .flatten()
                .map(|it| (it.environment, it.sls, Some(it.location)))
                .collect()
        }
    };
    problems.guessed_top = session.scope.environment.stand_ins() > stand_ins;
    if wanted.is_empty() && problems.errors.is_empty() && *selection == Selection::Highstate {
        problems.warnings.push(Diagnostic::warning("no entry of top.sls matches this host"));
    }
    let mut high = gather::gather(session, &wanted, &mut problems);
    for Reference { module, pattern } in excluded {
        let list = if module == "sls" { &mut high.excluded_files } else { &mut high.excluded_ids };
        list.push(pattern.clone());
    }
    problems.warnings.extend(session.take_warnings());
    // The states of a file that did not load would all be reported as missing.
    let complete = high.complete;
    let mut unsure = Problems::default();
    let later = if complete { &mut problems } else { &mut unsure };
    extend::apply(&mut high, later);
    let mut copied = bounds::Copied::default();
    invert::apply(&mut high, &mut copied, later);
    let mut states = expand::expand(high, &mut copied, later);
    link::link(&mut states, later);
    let steps = later.keep(order::sort(&mut states)).unwrap_or_default();
    later.keep(bounds::check_prereq_chains(&states.chunks, &steps));
    (states, steps, problems)
}
