//! From SLS documents to ordered chunks.
//!
//! `gather` renders the files into declarations. `extend` and `invert` edit those, `expand` makes
//! a state of each, `link` resolves requisites into edges, and `order` sorts the result.

mod arguments;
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

use saltmarsh_model::{Chunk, Diagnostic, Map};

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

#[derive(Default)]
struct Problems {
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Problems {
    /// Records a failure, so that the work can go on and find more.
    fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    /// A fault in a loop is found on each round, and reported once.
    fn finish(self) -> Result<Vec<Diagnostic>, Vec<Diagnostic>> {
        let unique = |all| indexmap::IndexSet::<Diagnostic>::from_iter(all).into_iter().collect();
        if self.errors.is_empty() { Ok(unique(self.warnings)) } else { Err(unique(self.errors)) }
    }
}

pub fn highstate(session: &Arc<Session>) -> Result<Vec<Assignment>, Vec<Diagnostic>> {
    top::assignments(session)?.ok_or_else(|| {
        let error = Diagnostic::error("there is no top.sls in the state roots");
        vec![error.help("write one, or name the SLS files to apply instead of `highstate`")]
    })
}

pub fn chunks(session: &Arc<Session>, selection: &Selection) -> Result<Compiled, Vec<Diagnostic>> {
    let (states, steps, warnings) = compile(session, selection)?;
    let mut chunks = order::arrange(states.chunks, &steps);
    listen::add_listeners(&mut chunks);
    Ok(Compiled { chunks, warnings })
}

pub fn lowstate(
    session: &Arc<Session>,
    selection: &Selection,
) -> Result<Vec<Map>, Vec<Diagnostic>> {
    let (states, steps, _) = compile(session, selection)?;
    Ok(lowstate::describe(states, &steps))
}

fn compile(
    session: &Arc<Session>,
    selection: &Selection,
) -> Result<(States, Vec<Step>, Vec<Diagnostic>), Vec<Diagnostic>> {
    let mut problems = Problems::default();
    let wanted: Vec<_> = match selection {
        Selection::Sls(names) => names.iter().map(|name| (name.clone(), None)).collect(),
        Selection::Highstate => {
            highstate(session)?.into_iter().map(|it| (it.sls, Some(it.location))).collect()
        }
    };
    if wanted.is_empty() && *selection == Selection::Highstate {
        problems.warnings.push(Diagnostic::warning("no entry of top.sls matches this host"));
    }
    let mut high = gather::gather(session, &wanted, &mut problems);
    problems.warnings.extend(session.take_warnings());
    // The states of a file that did not load would all be reported as missing.
    let complete = high.complete;
    let mut unsure = Problems::default();
    let later = if complete { &mut problems } else { &mut unsure };
    extend::apply(&mut high, later);
    invert::apply(&mut high, later);
    let mut states = expand::expand(high, later);
    link::link(&mut states, later);
    let steps = later.keep(order::sort(&mut states)).unwrap_or_default();
    Ok((states, steps, problems.finish()?))
}
