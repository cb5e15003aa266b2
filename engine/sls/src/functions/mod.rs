//! `salt[...]`: the functions that need nothing from a host are here, and the rest go to the
//! scope's `Environment`.

mod files;
mod lookup;
mod matching;
mod merging;
mod object;
mod utilities;

use std::sync::Arc;

use saltmarsh_model::{Map, Value as Data, near_name};

pub use object::salt_object;

use crate::jinja::call::{Call, Outcome, fail, find};
use crate::jinja::value::{self, Value};
use crate::limits;
use crate::render::Session;

type Function = fn(&Arc<Session>, &Call<'_>) -> Outcome;
type Table = &'static [(&'static str, Function)];

const TABLES: [Table; 5] = [
    lookup::FUNCTIONS,
    merging::FUNCTIONS,
    matching::FUNCTIONS,
    files::FUNCTIONS,
    utilities::FUNCTIONS,
];

fn built_in(name: &str) -> Option<Function> {
    TABLES.iter().find_map(|table| find(table, name))
}

pub fn is_built_in(name: &str) -> bool {
    built_in(name).is_some()
}

fn exists(session: &Session, name: &str) -> bool {
    is_built_in(name) || session.scope.environment.knows(name)
}

pub fn unknown(name: &str) -> String {
    let near = near_name(name, TABLES.into_iter().flatten().map(|(name, _)| *name));
    let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
    format!("there is no function `{name}`{hint}")
}

fn call(session: &Arc<Session>, call: &Call<'_>) -> Outcome {
    if session.started.elapsed() > limits::RENDER_TIME {
        let limit = limits::RENDER_TIME.as_secs();
        return Err(fail(format!("rendering took longer than the limit of {limit} s")));
    }
    if let Some(function) = built_in(call.name) {
        return function(session, call);
    }
    let failed = |problem: &str| fail(format!("`{}` failed: {problem}", call.name));
    let arguments = call.positional.iter().map(value::to_data).collect::<Result<_, _>>();
    let (arguments, keywords) = arguments
        .and_then(|arguments| Ok((arguments, value::keywords_to_data(&call.keywords)?)))
        .map_err(|error| failed(error.detail().unwrap_or_default()))?;
    let result = call_outside(session, call.name, arguments, keywords)
        .ok_or_else(|| fail(unknown(call.name)))?;
    Ok(value::from_data(&result.map_err(|problem| failed(&problem))?))
}

fn call_outside(
    session: &Session,
    name: &str,
    arguments: Vec<Data>,
    keywords: Map,
) -> Option<Result<Data, String>> {
    let environment = &session.scope.environment;
    environment.knows(name).then(|| environment.call(name, arguments, keywords))
}

pub fn call_with_data(
    session: &Arc<Session>,
    name: &str,
    arguments: Vec<Data>,
    keywords: Map,
) -> Result<Data, String> {
    let Some(function) = built_in(name) else {
        return call_outside(session, name, arguments, keywords)
            .unwrap_or_else(|| Err(unknown(name)));
    };
    let positional: Vec<Value> = arguments.iter().map(value::from_data).collect();
    let keywords = keywords.iter().map(|(key, it)| (value::from_data(key), value::from_data(it)));
    function(session, &Call { name, positional: &positional, keywords: keywords.collect() })
        .and_then(|result| value::to_data(&result))
        .map_err(|error| error.detail().map_or_else(|| error.to_string(), str::to_owned))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use minijinja::value::Kwargs;

    use super::*;
    use crate::decrypt::Keyless;
    use crate::files::Roots;
    use crate::jinja::Templates;
    use crate::{Environment, Facts, Scope};

    struct NoHost;

    impl Environment for NoHost {
        fn knows(&self, _: &str) -> bool {
            false
        }

        fn call(&self, function: &str, _: Vec<Data>, _: Map) -> Result<Data, String> {
            Err(unknown(function))
        }
    }

    fn session() -> Arc<Session> {
        let templates = Templates::new(Roots::new(&[], &[]).unwrap(), Arc::new(Keyless));
        let scope = Scope { facts: Facts::default(), environment: Arc::new(NoHost), test: false };
        Session::new(Arc::new(templates), scope)
    }

    fn ping_after(spent: Duration) -> Outcome {
        let mut session = session();
        Arc::get_mut(&mut session).unwrap().started -= spent;
        call(&session, &Call::new("test.ping", &[]))
    }

    #[test]
    fn no_function_ignores_a_keyword() {
        let session = session();
        let bogus = Value::from(Kwargs::from_iter([("bogus", Value::from(1))]));
        let ignores = |name: &&str| {
            let accepts = |arguments: &[Value]| {
                let arguments = [arguments, std::slice::from_ref(&bogus)].concat();
                call(&session, &Call::new(name, &arguments)).is_ok()
            };
            let samples = [Value::from("a"), Value::from(1), value::from_data(&Map::new().into())];
            samples.iter().any(|it| (0..4).any(|count| accepts(&vec![it.clone(); count])))
        };
        let names = TABLES.into_iter().flatten().map(|(name, _)| *name);
        assert_eq!(names.filter(ignores).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn no_function_is_called_once_the_time_for_rendering_is_spent() {
        assert!(ping_after(Duration::ZERO).is_ok());
        let late = ping_after(limits::RENDER_TIME + Duration::from_secs(1)).unwrap_err();
        assert!(late.to_string().contains("longer than the limit of 600 s"), "{late}");
    }
}
