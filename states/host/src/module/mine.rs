//! `mine.send`. With no master to hold the value, the host keeps it for `mine.get`.

use saltmarsh_host_modules::files::{Access, Contents, LastLink};
use saltmarsh_host_modules::functions::Call;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, Map};

use crate::editing::{Showing, Steps, Update};
use crate::{Controller, Diff, Format};

/// A call whose result is to be offered under `name`.
pub struct Send {
    name: String,
    call: Call,
}

impl Send {
    pub fn of(call: &Call) -> Result<Self> {
        let mut call = call.clone();
        let name = match call.keywords.take("name").or_else(|| call.keywords.take("func")) {
            Some(name) => name,
            None if call.arguments.is_empty() => {
                return Err(Failure::new("argument `name` is required"));
            }
            None => call.arguments.remove(0),
        };
        if call.keywords.field("allow_tgt").is_some() {
            return Err(Failure::new("argument `allow_tgt` is not supported"));
        }
        call.function = call.keywords.take("mine_function").as_ref().unwrap_or(&name).to_string();
        Ok(Self { name: name.to_string(), call })
    }

    pub fn supply(&self, controller: &dyn Controller) -> Result<Vec<u8>> {
        let Call { function, arguments, keywords, .. } = self.call.clone();
        let value = controller.call(&function, arguments, keywords)?;
        let record = Map::new().with("version", 1).with("name", &self.name).with("value", value);
        controller.serialize(Format::Json, &record.into(), &Map::new()).map(Into::into)
    }

    pub fn plan(&self, record: &[u8], host: &Observer<'_>) -> Result<Diff> {
        let path = host.mine_file(&self.name)?;
        let private = |mode| Access::default().with_mode(Some(mode));
        let contents = Some(Contents::Bytes(record.into()));
        let update = Update::observe(
            host.locate(&path, LastLink::Keep)?,
            contents,
            private(0o600),
            Showing::Nothing,
            host,
        )?;
        let mut steps = Steps::default();
        steps.make_parents(&update.target, Some(&private(0o700)))?;
        update.make(&mut steps);
        Ok(Diff { changes: Map::new(), ..steps.finish("update", &path) })
    }
}
