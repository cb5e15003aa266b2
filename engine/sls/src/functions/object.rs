//! The `salt` variable, which is used as `salt['a.b'](...)` and as `salt.a.b(...)`.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object};
use minijinja::{Error, ErrorKind, State};

use crate::jinja::call::{Call, Outcome};
use crate::jinja::clock;
use crate::jinja::value::Value;
use crate::render::Session;

pub fn salt_object(session: &Arc<Session>) -> Value {
    Value::from_object(Salt { session: session.clone(), name: String::new() })
}

/// `name` is empty for `salt` itself, then a module, then a function.
struct Salt {
    session: Arc<Session>,
    name: String,
}

impl fmt::Debug for Salt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<salt {}>", self.name)
    }
}

impl Salt {
    fn run(&self, state: &mut State<'_, '_>, call: &Call<'_>) -> Outcome {
        clock::check(state)?;
        let run = || super::call(&self.session, call);
        match super::in_force(&self.session, call.name) {
            Some(_) => run(),
            None => clock::pause(state, run),
        }
    }

    fn child(&self, key: &str) -> String {
        if self.name.is_empty() { key.to_owned() } else { format!("{}.{key}", self.name) }
    }
}

impl Object for Salt {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = self.child(key.as_str()?);
        let exists = !name.contains('.') || super::exists(&self.session, &name);
        exists.then(|| Value::from_object(Self { session: self.session.clone(), name }))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::NonEnumerable
    }

    fn call(self: &Arc<Self>, state: &mut State<'_, '_>, arguments: &[Value]) -> Outcome {
        self.run(state, &Call::new(&self.name, arguments))
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State<'_, '_>,
        method: &str,
        arguments: &[Value],
    ) -> Outcome {
        let name = self.child(method);
        let call = Call::new(&name, arguments);
        match name.as_str() {
            "get" => {
                let [key, default] = call.bind(["key", "default?"])?;
                let function = key.text()?.contains('.').then(|| self.get_value(&key.value()));
                Ok(function.flatten().unwrap_or_else(|| default.value()))
            }
            _ if self.name.is_empty() => Err(Error::from(ErrorKind::UnknownMethod)),
            _ => self.run(state, &call),
        }
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{self:?}")
    }
}
