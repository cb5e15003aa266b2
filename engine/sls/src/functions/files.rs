//! Functions that look at the file roots.

use std::sync::Arc;

use minijinja::Error;
use saltmarsh_model::{Diagnostic, Map, Value as Data};

use super::declare::{Table, functions};
use crate::files::{Roots, Source};
use crate::jinja::call::{Argument, Call, Outcome, carry, fail};
use crate::jinja::filters::encoding::base64_lines;
use crate::jinja::value::{self, List, Value};
use crate::render::{DEFAULT_PIPELINE, Session, variables};
use crate::text;

pub const FUNCTIONS: Table = functions! {
    /// The names of all SLS in the roots.
    "cp.list_states"("saltenv?") => |session, call| list_states(session, call);
    /// The paths of all files in the roots.
    "cp.list_master"("saltenv?, prefix?") => |session, call| list(session, call, false);
    /// The paths of all folders in the roots.
    "cp.list_master_dirs"("saltenv?, prefix?") => |session, call| list(session, call, true);
    /// The text at a `salt://` URL, or false if there is none. Any other path is read on the host.
    "cp.get_file_str"("path, saltenv?") => |session, call| get_file_str(session, call);
    /// A file in base64, broken into lines. A path that is no `salt://` URL is read on the host.
    "hashutil.base64_encodefile"("fname") => |session, call| encode_file(session, call);
    /// Whether the roots have this file.
    "slsutil.file_exists"("path, saltenv?") => |session, call| exists(session, call, Some(false));
    /// Whether the roots have this folder.
    "slsutil.dir_exists"("path, saltenv?") => |session, call| exists(session, call, Some(true));
    /// Whether the roots have this file or folder.
    "slsutil.path_exists"("path, saltenv?") => |session, call| exists(session, call, None);
    /// The nearest of the files, in a folder of the roots or above it.
    "slsutil.findup"("startpath, filenames, saltenv?") => |session, call| find_up(session, call);
    /// The data that a file or a text renders to. Other keywords become its variables.
    "slsutil.renderer"("path?, string?, default_renderer?") => render;
};

fn roots<'a>(session: &'a Session, environment: Argument<'_>) -> Result<&'a Roots, Error> {
    let name = environment.some().map(Argument::text).transpose()?;
    Ok(&session.environments.get(name).map_err(carry)?.1.roots)
}

fn list_states(session: &Session, call: &Call<'_>) -> Outcome {
    let [environment] = call.bind(["saltenv?"])?;
    let roots = roots(session, environment)?;
    List::build(roots.sls_names())
}

fn list(session: &Session, call: &Call<'_>, folders: bool) -> Outcome {
    let [environment, prefix] = call.bind(["saltenv?", "prefix?"])?;
    let roots = roots(session, environment)?;
    let prefix = prefix.text_or("")?.trim_matches('/');
    let entries = roots.everything().iter().filter(|entry| entry.is_folder == folders);
    List::build(entries.map(|entry| &entry.path).filter(|path| path.starts_with(prefix)))
}

fn exists(session: &Session, call: &Call<'_>, is_folder: Option<bool>) -> Outcome {
    let [wanted, environment] = call.bind(["path", "saltenv?"])?;
    let roots = roots(session, environment)?;
    let (wanted, entries) = (wanted.text()?, roots.everything());
    let found = entries.binary_search_by(|entry| entry.path.as_str().cmp(wanted)).ok();
    let found = found.and_then(|index| entries.get(index));
    Ok(found.is_some_and(|entry| is_folder.is_none_or(|it| it == entry.is_folder)).into())
}

fn find_up(session: &Session, call: &Call<'_>) -> Outcome {
    let [start, names, environment] = call.bind(["startpath", "filenames", "saltenv?"])?;
    let roots = roots(session, environment)?;
    let names =
        if value::is_sequence(&names.value()) { names.items()? } else { vec![names.value()] };
    for folder in std::path::Path::new(start.text_or("")?).ancestors() {
        for name in &names {
            let path = folder.join(name.to_string()).to_string_lossy().into_owned();
            if roots.find(&path).map_err(carry)?.is_some() {
                return Ok(path.into());
            }
        }
    }
    Err(fail("`slsutil.findup` found none of the files"))
}

pub fn ask_host(session: &Session, function: &str, path: &str) -> Result<Data, Error> {
    let answer = super::call_outside(session, function, vec![path.into()], Map::new());
    Ok(answer.unwrap_or_else(|| Err(super::unknown(function))).map_err(fail)?.value)
}

/// A `salt://` URL is read from the roots, and any other path on the host.
pub fn read(
    session: &Session,
    place: &str,
    environment: Option<&str>,
) -> Result<Option<Vec<u8>>, Error> {
    if place.starts_with("salt://") {
        let found = session
            .environments
            .locate(place, environment)
            .and_then(|(roots, path)| roots.find(&path));
        let read = found.and_then(|it| it.map(|(shown, file)| file.read(&shown)).transpose());
        return read.map_err(carry);
    }
    let place = place.trim_start_matches("file://");
    // On Salt's master, and without one, a tree can name its own files by their absolute paths.
    if let Some(file) = session.roots().find_absolute(place) {
        return file.read(place).map(Some).map_err(carry);
    }
    match ask_host(session, "file.read", place) {
        Ok(Data::Bytes(bytes)) => Ok(Some(bytes)),
        Ok(text) => Ok(Some(text.to_string().into_bytes())),
        Err(_) if !ask_host(session, "file.file_exists", place)?.is_truthy() => Ok(None),
        Err(error) => Err(error),
    }
}

fn get_file_str(session: &Session, call: &Call<'_>) -> Outcome {
    let [place, environment] = call.bind(["path", "saltenv?"])?;
    let environment = environment.some().map(Argument::text).transpose()?;
    let Some(bytes) = read(session, place.text()?, environment)? else { return Ok(false.into()) };
    String::from_utf8(bytes).map(Value::from).map_err(|_| place.invalid("is not a UTF-8 file"))
}

fn encode_file(session: &Session, call: &Call<'_>) -> Outcome {
    let [place] = call.bind(["fname"])?;
    Ok(base64_lines(
        &read(session, place.text()?, None)?
            .ok_or_else(|| fail(format!("{} does not exist", place.value())))?,
    ))
}

fn template_at(session: &Session, place: &str) -> Result<Option<Arc<Source>>, Error> {
    let is_own = session.roots().find_absolute(place).is_some();
    if !is_own && !ask_host(session, "file.file_exists", place)?.is_truthy() {
        return Ok(None);
    }
    let text = text::decode(&read(session, place, None)?.unwrap_or_default(), variables::INLINE);
    Ok(Some(Source::inline(variables::INLINE, &text.map_err(|error| fail(error.message))?)))
}

fn render(session: &Arc<Session>, call: &Call<'_>) -> Outcome {
    let ([url, text, pipeline], extra) =
        call.bind_some(["path?", "string?", "default_renderer?"])?;
    let (found, session) = match url.text_or("")? {
        "" => (None, session.clone()),
        place if place.starts_with("salt://") => session.at_url(place).map_err(carry)?,
        place => (template_at(session, place)?, session.clone()),
    };
    let source = match (url.flag(), text.flag()) {
        (true, false) => match found {
            Some(source) => source,
            None => {
                let message = format!(
                    "`slsutil.renderer`: there is no `{}`, so it gives no data",
                    url.text()?
                );
                session.warn(Diagnostic::warning(message));
                return Ok(value::Dict::empty(true));
            }
        },
        (false, true) => Source::inline(variables::INLINE, text.text()?),
        _ => return Err(fail("`slsutil.renderer` takes either `path` or `string`")),
    };
    let variables =
        variables::for_sls(&source, "", &session.environment, &value::keywords_to_data(extra)?);
    let loaded = session.load(&source, pipeline.text_or(DEFAULT_PIPELINE)?, &variables);
    let (root, _) = loaded.map_err(|mut error| {
        error.labels.retain(|label| &*label.location.file != variables::INLINE);
        carry(error)
    })?;
    // Salt's YAML renderer gives an empty mapping for an empty document.
    Ok(if root.is_null() {
        value::Dict::empty(true)
    } else {
        value::from_ordered_data(&root.into_value())
    })
}
