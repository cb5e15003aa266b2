//! Reads the calls out of a state's arguments, in both of Salt's syntaxes.

use saltmarsh_host_modules::functions::Call;
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Map, Value};

use crate::arguments::ensure;

/// Whether the functions are keys of their own, rather than the state's `name`.
pub fn are_keys(arguments: &Map) -> bool {
    arguments.keys().any(|key| key.to_string().contains('.'))
}

/// The calls that a `module.*` state with these arguments makes.
pub fn module_calls(arguments: &Map) -> Result<Vec<Call>, ArgumentError> {
    let mut others = arguments.clone();
    read(&others.take("name").unwrap_or_default().to_string(), &others)
}

pub fn read(name: &str, arguments: &Map) -> Result<Vec<Call>, ArgumentError> {
    if !are_keys(arguments) {
        return Ok(vec![named(name, arguments)]);
    }
    let call = |(key, given): (&Value, &Value)| {
        let key = key.to_string();
        ensure(key.contains('.'), &key, &format!("argument `{key}` is not a function"))?;
        // What follows a colon only tells two calls of one function apart.
        let function = key.split(':').next().unwrap_or_default().to_owned();
        let mut call = Call { label: key, function, ..Call::default() };
        for item in given.as_list().unwrap_or(std::slice::from_ref(given)) {
            match item {
                Value::Null if given.is_null() => {}
                Value::Map(keywords) => call.keywords.extend(keywords.clone()),
                _ => call.arguments.push(item.clone()),
            }
        }
        Ok(call)
    };
    arguments.iter().map(call).collect()
}

/// Here `m_` shields the names that a state has for itself, and `kwargs` holds further ones.
fn named(function: &str, arguments: &Map) -> Call {
    let mut call = Call { label: "ret".into(), function: function.into(), ..Call::default() };
    for (key, value) in arguments.iter() {
        match (key.to_string().as_str(), value) {
            ("kwargs", Value::Map(more)) => call.keywords.extend(more.clone()),
            ("args", Value::List(items)) => call.arguments.clone_from(items),
            (key, _) => call.keywords.set(key.strip_prefix("m_").unwrap_or(key), value.clone()),
        }
    }
    call
}
