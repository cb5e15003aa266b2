//! Mappings whose values are expanded only when a template asks for them.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object};

use super::{Place, Shared};
use crate::jinja::value::{Value, from_data, to_data};

/// A host's variables, or a mapping within them.
pub struct Variables {
    shared: Arc<Shared>,
    place: Place,
}

/// `hostvars`
pub struct HostVariables(Arc<Shared>);

impl Variables {
    pub(super) fn at(shared: &Arc<Shared>, place: Place) -> Value {
        Value::from_object(Self { shared: Arc::clone(shared), place })
    }
}

impl HostVariables {
    pub(super) fn of(shared: &Arc<Shared>) -> Value {
        Value::from_object(Self(Arc::clone(shared)))
    }
}

impl Object for Variables {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (host, mut path) = self.place.clone();
        path.push(to_data(key).ok()?);
        self.shared.look_up((host, path))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let keys: Vec<_> = match self.shared.written(&self.place).and_then(|it| it.as_map()) {
            Some(map) => map.keys().collect(),
            None => {
                let host = &self.shared.hosts[self.place.0];
                host.written.keys().chain(host.special.keys()).collect()
            }
        };
        Enumerator::Values(keys.into_iter().map(from_data).collect())
    }
}

impl Object for HostVariables {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(Variables::at(&self.0, (self.0.hosts.get_index_of(key.as_str()?)?, Vec::new())))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.hosts.keys().map(|id| Value::from(id.as_str())).collect())
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<variables>")
    }
}

impl fmt::Debug for HostVariables {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<hostvars>")
    }
}
