//! Finds the files that templates name, and imports them without context.
//!
//! minijinja shows an imported file all of its importer's variables, whereas a macro starts with
//! none. So such an import runs inside the macro of `IMPORTER`.

use std::collections::HashMap;

use minijinja::value::Rest;
use minijinja::{Environment, Error, ErrorKind, State};
use saltmarsh_model::Diagnostic;

use super::call::{Outcome, carry, defined, fail};
use super::value::{self, Value};
use crate::files::path;
use crate::render::variables;
use crate::site::BASE;

pub const IMPORTER: &str = "/importer";
pub const IMPORTER_TEXT: &str = "{% with %}{% macro __importer(__path, tpldir, tplfile, tpldot) %}\
    {% import __path as __module %}{% do __imported(__path, __module) %}\
    {% endmacro %}{% do __use_importer(__importer) %}{% endwith %}";

/// As in Jinja, a file is evaluated once in a render, and its importers share what it defines.
#[derive(Default)]
struct Imports {
    importer: Value,
    modules: HashMap<String, Value>,
}

pub fn register(environment: &mut Environment<'static>) {
    environment.add_function("__template", template);
    environment.add_function("__import", import);
    environment.add_function("__names", names);
    environment.add_function("__use_importer", |state: &mut State<'_, '_>, importer: Value| {
        imports(state).importer = importer;
    });
    environment.add_function(
        "__imported",
        |state: &mut State<'_, '_>, path: String, module: Value| {
            imports(state).modules.insert(path, module);
        },
    );
}

fn imports<'a>(state: &'a mut State<'_, '_>) -> &'a mut Imports {
    state.get_or_insert_extension_with(Imports::default)
}

/// The path within the roots for a template's name, or for each of a list of them.
fn template(state: &State<'_, '_>, name: &Value) -> Outcome {
    if value::is_sequence(name) {
        return value::items(name)?.iter().map(|name| resolve(state, name)).collect();
    }
    resolve(state, name).map(Value::from)
}

fn resolve(state: &State<'_, '_>, name: &Value) -> Result<String, Error> {
    let name = defined(state, name)?;
    let name = name.as_str().ok_or_else(|| fail("the name of a template must be text"))?;
    let path = if name.starts_with("salt://") {
        path::from_url(name).and_then(|(path, environment)| match environment {
            None | Some(BASE) => Ok(path),
            Some(_) => {
                Err(Diagnostic::error("a template can import only from its own environment"))
            }
        })
    } else if name.starts_with("./") || name.starts_with("../") {
        let folder = path::folder_of(state.name());
        // At the top of a root `tpldir` is `.`, and names are often built from it.
        path::normalize(format!("{folder}/{name}").trim_start_matches('/'))
    } else {
        path::normalize(name)
    };
    path.map_err(carry)
}

fn import(state: &mut State<'_, '_>, name: &Value) -> Outcome {
    let path = resolve(state, name)?;
    if !imports(state).modules.contains_key(&path) {
        let variables = variables::for_path(&path);
        let arguments =
            [Value::from(&path)].into_iter().chain(variables.values().map(value::from_data));
        let importer = imports(state).importer.clone();
        importer.call(state, &arguments.collect::<Vec<_>>()).map_err(|error| {
            match error.kind() {
                ErrorKind::TemplateNotFound => {
                    carry(Diagnostic::error(format!("there is no template `{path}` in the roots")))
                }
                _ => Error::new(ErrorKind::BadInclude, "import failed").with_source(error),
            }
        })?;
    }
    Ok(imports(state).modules.get(&path).cloned().unwrap_or_default())
}

/// What `from ... import` takes from a module. A name that it lacks is undefined, as in Jinja.
fn names(module: &Value, names: Rest<String>) -> Outcome {
    names.iter().map(|name| module.get_attr(name)).collect::<Result<Vec<_>, _>>().map(Value::from)
}
