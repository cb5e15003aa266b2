//! The variables that a render starts with.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object};
use saltmarsh_model::Map;

use super::value::{Dict, Value};
use crate::functions;
use crate::render::Session;

/// A template's own variables. They hide `salt`, `pillar`, `grains` and `opts`.
pub struct Variables(Value, Option<Value>);

impl Variables {
    pub fn new(variables: Map) -> Self {
        Self(Dict::lazy(Arc::new(variables), false), None)
    }

    /// With the names that the files of a `stack` pillar expect. `configuration` lists those.
    pub fn for_stack(variables: Map, configuration: &str) -> Self {
        let traverse = |data: &Value, key: &Value, default: Option<Value>| {
            super::value::tree::traverse(data, key, ":").map(|found| Value::from(found.or(default)))
        };
        let tools =
            [("traverse", Value::from_function(traverse)), ("cfg_path", configuration.into())];
        Self(Self::new(variables).0, Some(Value::from(std::collections::BTreeMap::from(tools))))
    }

    pub fn to_map(&self) -> Map {
        match super::value::to_data(&self.0) {
            Ok(saltmarsh_model::Value::Map(map)) => map,
            _ => Map::new(),
        }
    }
}

pub fn root(session: &Arc<Session>, variables: &Variables) -> Value {
    let salt = functions::salt_object(session);
    Value::from_object(Root {
        session: session.clone(),
        salt,
        variables: variables.0.clone(),
        stack: variables.1.clone(),
    })
}

struct Root {
    session: Arc<Session>,
    salt: Value,
    variables: Value,
    /// Only in a `stack` pillar: what it knows as `__stack__`.
    stack: Option<Value>,
}

impl fmt::Debug for Root {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<context>")
    }
}

impl Object for Root {
    fn get_value<'a>(self: &Arc<Self>, key: &'a Value) -> Option<Value> {
        let name = |key: &'a str| if self.stack.is_some() { key.trim_matches('_') } else { key };
        Dict::of(&self.variables)?.get(key).or_else(|| match name(key.as_str()?) {
            "stack" => self.stack.clone(),
            "salt" => Some(self.salt.clone()),
            "pillar" => Some(self.session.pillar_variable().clone()),
            "grains" => Some(self.session.grains().clone()),
            "opts" => Some(self.session.opts().clone()),
            _ => None,
        })
    }

    /// minijinja lists the variables for each error's debug text, which we never show.
    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Empty
    }
}
