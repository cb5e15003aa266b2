//! Between minijinja's errors and our diagnostics.

use std::error::Error as _;

use minijinja::{Error, ErrorKind};
use saltmarsh_model::Diagnostic;

use super::{Templates, filters, predicates};
use crate::files::Source;
use crate::{functions, limits};

pub fn fail(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

/// Takes a diagnostic through the engine, which adds the places that led to it.
pub fn carry(diagnostic: Diagnostic) -> Error {
    fail(diagnostic.message.clone()).with_source(diagnostic)
}

pub fn too_large() -> String {
    let limit = limits::mebibytes(limits::RENDERED_BYTES);
    format!("the rendered text is larger than the limit of {limit}")
}

/// The innermost error is the fault, and those around it are the chain of imports.
pub fn explain(outermost: &Error, templates: &Templates, source: &Source) -> Diagnostic {
    let mut chain = vec![outermost];
    let mut innermost = outermost;
    while let Some(inner) = innermost.source().and_then(|it| it.downcast_ref::<Error>()) {
        chain.push(inner);
        innermost = inner;
    }
    let carried = innermost.source().and_then(|it| it.downcast_ref::<Diagnostic>());
    let mut diagnostic = carried.cloned().unwrap_or_else(|| describe(innermost));
    for error in chain.into_iter().rev() {
        let Some(template) = error.name().and_then(|name| templates.known(name)) else { continue };
        let text = match error.kind() {
            _ if diagnostic.labels.is_empty() => "",
            ErrorKind::BadInclude => "imported or included here",
            _ => "reached from here",
        };
        let label = template
            .label(error.range().unwrap_or_else(|| line_range(error, template.text())), text);
        // A recursion would repeat its labels up to the depth limit.
        if diagnostic.labels.iter().all(|known| known.location != label.location) {
            diagnostic.labels.push(label);
        }
    }
    if diagnostic.labels.is_empty() { diagnostic.at(source.whole()) } else { diagnostic }
}

fn line_range(error: &Error, text: &str) -> std::ops::Range<usize> {
    let before = text.split_inclusive('\n').take(error.line().unwrap_or(1).saturating_sub(1));
    let start = before.map(str::len).sum();
    start..start
}

fn describe(error: &Error) -> Diagnostic {
    let detail = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    let unknown = detail.split(' ').nth(1).unwrap_or_default();
    match error.kind() {
        ErrorKind::OutOfFuel => {
            let limit = limits::TEMPLATE_STEPS;
            Diagnostic::error(format!("the template ran past the limit of {limit} steps"))
        }
        _ if detail.contains("recursion limit") => {
            Diagnostic::error("macros, includes or expressions nest deeper than the limit")
                .help("check for a macro or a file that calls itself without end")
        }
        _ if detail.starts_with("can only assign to namespaces") => {
            Diagnostic::error("`set` can assign to an attribute only if it is a namespace's")
                .help("make one with `namespace()`, or change a mapping with `do` and `update`")
        }
        ErrorKind::SyntaxError | ErrorKind::BadEscape => {
            Diagnostic::error(format!("invalid Jinja: {detail}"))
        }
        ErrorKind::UnknownFilter => Diagnostic::error(format!("there is no filter `{unknown}`"))
            .suggest(unknown, filters::names()),
        ErrorKind::UnknownTest => Diagnostic::error(format!("there is no test `{unknown}`"))
            .suggest(unknown, predicates::names()),
        _ => match missing_function(&detail) {
            Some(name) => Diagnostic::error(functions::unknown(name)),
            None => Diagnostic::error(detail),
        },
    }
}

/// An unknown `salt['a.b']` is just undefined, so that templates can test for it.
fn missing_function(detail: &str) -> Option<&str> {
    detail.split_once("is not callable (`salt['")?.1.split('\'').next()
}
