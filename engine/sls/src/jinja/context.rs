//! The variables that a render starts with.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object};
use saltmarsh_model::Map;

use super::value::{Dict, Value};
use crate::functions;
use crate::render::Session;

/// A template's own variables. They hide `salt`, `pillar`, `grains` and `opts`.
pub struct Variables(Value);

impl Variables {
    pub fn new(variables: Map) -> Self {
        Self(Dict::lazy(Arc::new(variables), false))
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
    Value::from_object(Root { session: session.clone(), salt, variables: variables.0.clone() })
}

struct Root {
    session: Arc<Session>,
    salt: Value,
    variables: Value,
}

impl fmt::Debug for Root {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<context>")
    }
}

impl Object for Root {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Dict::of(&self.variables)?.get(key).or_else(|| match key.as_str()? {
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
