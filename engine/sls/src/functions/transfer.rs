//! The functions that bring a file to the host while a template is rendered.

use minijinja::Error;
use saltmarsh_model::{Map, Value as Data};

use super::declare::{Table, functions};
use super::files::read;
use crate::jinja::call::{Argument, Call, Outcome, fail};
use crate::jinja::value::{self, Value};
use crate::render::Session;

pub const FUNCTIONS: Table = functions! {
    /// Copies a file to saltmarsh's own folder on the host, also in a dry run, and gives its path
    /// there. False if there is no such file.
    "cp.cache_file"("path, saltenv?") => |session, call| cache_file(session, call);
    /// The text at a URL, with `dest=None`. Without `dest`, it is `cp.cache_file`.
    "cp.get_url"("path, dest?, saltenv?") => |session, call| get_url(session, call);
    /// Runs a script on the host, and gives its `pid`, `retcode`, `stdout` and `stderr`.
    "cmd.script"("source, args?, cwd?, stdin?, runas?, env?, saltenv?") => |session, call| script(session, call);
};

fn ask(session: &Session, function: &str, keywords: Map) -> Result<Data, Error> {
    let answer = super::call_outside(session, function, Vec::new(), keywords);
    Ok(answer.unwrap_or_else(|| Err(super::unknown(function))).map_err(fail)?.value)
}

fn fetch(
    session: &Session,
    url: &str,
    environment: Argument<'_>,
) -> Result<Option<Vec<u8>>, Error> {
    if !url.starts_with("http://") && !url.starts_with("https://") {
        return read(session, url, environment.some().map(Argument::text).transpose()?);
    }
    let answer =
        ask(session, "http.query", Map::new().with("url", url).with("decode_body", false))?;
    let field = |name| answer.as_map()?.field(name);
    match (field("error"), field("body")) {
        (Some(error), _) => Err(fail(format!("cannot download the file: {error}"))),
        (_, Some(Data::Bytes(bytes))) => Ok(Some(bytes.clone())),
        (_, text) => Ok(text.map(|text| text.to_string().into())),
    }
}

fn cached(session: &Session, url: &str, environment: Argument<'_>) -> Outcome {
    let Some(contents) = fetch(session, url, environment)? else { return Ok(false.into()) };
    let name = url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next());
    let file = Map::new().with("name", name).with("contents", Data::Bytes(contents));
    Ok(ask(session, "cp.store", file)?.to_string().into())
}

fn cache_file(session: &Session, call: &Call<'_>) -> Outcome {
    let [url, environment] = call.bind(["path", "saltenv?"])?;
    cached(session, url.text()?, environment)
}

fn get_url(session: &Session, call: &Call<'_>) -> Outcome {
    let [url, destination, environment] = call.bind(["path", "dest?", "saltenv?"])?;
    if destination.given().is_some_and(Value::is_none) {
        let Some(bytes) = fetch(session, url.text()?, environment)? else {
            return Ok(false.into());
        };
        return String::from_utf8(bytes)
            .map(Value::from)
            .map_err(|_| url.invalid("is not a UTF-8 file"));
    }
    if !destination.text_or("")?.is_empty() {
        return Err(
            destination.invalid("would change the host before any plan; use `file.managed`")
        );
    }
    cached(session, url.text()?, environment)
}

fn script(session: &Session, call: &Call<'_>) -> Outcome {
    let [source, arguments, cwd, stdin, runas, env, environment] =
        call.bind(["source", "args?", "cwd?", "stdin?", "runas?", "env?", "saltenv?"])?;
    let contents = fetch(session, source.text()?, environment)?
        .ok_or_else(|| source.invalid("does not exist"))?;
    let mut keywords = Map::new().with("contents", Data::Bytes(contents));
    for (name, given) in
        [("args", arguments), ("cwd", cwd), ("stdin", stdin), ("runas", runas), ("env", env)]
    {
        keywords.extend(given.some().map(Argument::data).transpose()?.map(|it| (name.into(), it)));
    }
    Ok(value::from_data(&ask(session, "cmd.run_script", keywords)?))
}
