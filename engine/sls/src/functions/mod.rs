//! `salt[...]`: the functions that need nothing from a host are here, and the rest go to the
//! scope's `Environment`.

mod declare;
mod files;
mod lookup;
mod matching;
mod merging;
mod object;
mod substitutes;
mod transfer;
mod utilities;
mod write_back;

use std::sync::Arc;

use saltmarsh_model::execution::{Declaration, Kind};
use saltmarsh_model::{Map, Value as Data, near_name};

pub use object::salt_object;
pub use substitutes::substitute;

use self::declare::{Function, Table};
use self::write_back::write_back;
use crate::jinja::call::{Call, Outcome, fail};
use crate::jinja::value::{self, Value};
use crate::render::Session;
use crate::{Answer, limits};

const TABLES: [Table; 6] = [
    lookup::FUNCTIONS,
    merging::FUNCTIONS,
    matching::FUNCTIONS,
    files::FUNCTIONS,
    transfer::FUNCTIONS,
    utilities::FUNCTIONS,
];

fn all() -> impl Iterator<Item = &'static Function> {
    TABLES.into_iter().flatten()
}

fn built_in(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}

/// The functions that a tree answers itself.
pub fn declarations() -> Vec<Declaration> {
    let declare = |it: &Function| {
        Declaration::new(it.name, it.arguments, it.doc.trim_start(), Kind::Controller)
    };
    all().map(declare).collect()
}

pub fn is_built_in(name: &str) -> bool {
    built_in(name).is_some()
}

/// The tree's own Python may have a function of the same name, which then wins.
fn in_force(session: &Session, name: &str) -> Option<&'static Function> {
    built_in(name).filter(|_| !session.scope.environment.overrides(name))
}

fn exists(session: &Session, name: &str) -> bool {
    is_built_in(name) || session.scope.environment.knows(name)
}

pub fn unknown(name: &str) -> String {
    let near = near_name(name, all().map(|function| function.name));
    let near = near.map(|near| format!("did you mean `{near}`?"));
    let hint = substitute(name).or(near.as_deref()).map(|it| format!("; {it}")).unwrap_or_default();
    format!("there is no function `{name}`{hint}")
}

fn call(session: &Arc<Session>, call: &Call<'_>) -> Outcome {
    if session.started.elapsed() > limits::RENDER_TIME {
        let limit = limits::RENDER_TIME.as_secs();
        return Err(fail(format!("rendering took longer than the limit of {limit} s")));
    }
    if let Some(function) = in_force(session, call.name) {
        return (function.body)(session, call);
    }
    let failed = |problem: &str| fail(format!("`{}` failed: {problem}", call.name));
    let arguments = call.positional.iter().map(value::to_data).collect::<Result<_, _>>();
    let (arguments, keywords) = arguments
        .and_then(|arguments| Ok((arguments, value::keywords_to_data(&call.keywords)?)))
        .map_err(|error| failed(error.detail().unwrap_or_default()))?;
    let result = call_outside(session, call.name, arguments, keywords)
        .ok_or_else(|| fail(unknown(call.name)))?;
    let Answer { value, changed } = result.map_err(|problem| failed(&problem))?;
    if let Some((arguments, keywords)) = changed {
        for (given, now) in call.positional.iter().zip(&arguments) {
            write_back(given, now)?;
        }
        for ((_, given), now) in call.keywords.iter().zip(keywords.values()) {
            write_back(given, now)?;
        }
    }
    Ok(value::from_data(&value))
}

fn call_outside(
    session: &Session,
    name: &str,
    arguments: Vec<Data>,
    keywords: Map,
) -> Option<Result<Answer, String>> {
    let environment = &session.scope.environment;
    environment.knows(name).then(|| environment.answer(name, arguments, keywords))
}

pub fn call_with_data(
    session: &Arc<Session>,
    name: &str,
    arguments: Vec<Data>,
    keywords: Map,
) -> Result<Data, String> {
    let Some(function) = in_force(session, name) else {
        let answer = call_outside(session, name, arguments, keywords);
        return Ok(answer.ok_or_else(|| unknown(name))??.value);
    };
    let positional: Vec<Value> = arguments.iter().map(value::from_data).collect();
    let keywords = keywords.iter().map(|(key, it)| (value::from_data(key), value::from_data(it)));
    (function.body)(session, &Call { name, positional: &positional, keywords: keywords.collect() })
        .and_then(|result| value::to_data(&result))
        .map_err(|error| error.detail().map_or_else(|| error.to_string(), str::to_owned))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use minijinja::value::Kwargs;

    use super::*;
    use crate::decrypt::Keyless;
    use crate::site::Environments;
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
        let environments = Environments::of_states(&Arc::default(), &[], &(Arc::new(Keyless) as _));
        let scope = Scope { facts: Facts::default(), environment: Arc::new(NoHost), test: false };
        Session::new(&environments.unwrap(), scope)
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
        let names = all().map(|function| function.name);
        assert_eq!(names.filter(ignores).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn every_documented_argument_is_taken_and_the_required_ones_are_marked() {
        let session = session();
        for function in all() {
            let named =
                function.arguments.split(", ").filter(|it| !it.is_empty() && !it.starts_with('*'));
            let complaint = |names: &mut dyn Iterator<Item = &str>| {
                let keywords = names.map(|name| (name.trim_end_matches('?'), Value::from("base")));
                let keywords = [Value::from(Kwargs::from_iter(keywords))];
                let error = call(&session, &Call::new(function.name, &keywords)).err();
                error.map(|error| error.to_string()).unwrap_or_default()
            };
            let with_all = complaint(&mut named.clone());
            assert!(!with_all.contains("has no argument"), "{with_all}");
            let with_required = complaint(&mut named.filter(|name| !name.ends_with('?')));
            assert!(!with_required.contains("is missing"), "{with_required}");
        }
    }

    #[test]
    fn no_function_is_called_once_the_time_for_rendering_is_spent() {
        assert!(ping_after(Duration::ZERO).is_ok());
        let late = ping_after(limits::RENDER_TIME + Duration::from_secs(1)).unwrap_err();
        assert!(late.to_string().contains("longer than the limit of 600 s"), "{late}");
    }
}
