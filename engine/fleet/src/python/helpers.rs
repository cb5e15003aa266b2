//! Starts helpers, and keeps them between calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use saltmarsh_model::wire::{HostCall, HostReply};
use saltmarsh_model::{Failure, Map, Value};
use saltmarsh_sls::{Facts, Plugin, PluginFolder};
use tokio::sync::OnceCell;

use super::encoding::write_line;
use crate::functions::Function;
use crate::link::{Link, wrong_answer};
use crate::{Fleet, joined, locked, registry, transport};

const START_TIMEOUT: Duration = Duration::from_secs(30);

macro_rules! sources {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!("helper/saltmarsh_helper/", $name, ".py")))),+]
    };
}

/// Each imports only those before it.
const SOURCES: [(&str, &str); 11] = sources![
    "link",
    "tracebacks",
    "loader",
    "salt_parts",
    "imports",
    "in_salt",
    "fallback",
    "dunders",
    "states",
    "operations",
    "main"
];

/// `$1` is the program, and `$2` the interpreter that the inventory names. Salt's own comes next,
/// as it has the packages that the plug-ins were written for.
const FIND_PYTHON: &str = r#"[ -z "$2" ] || exec "$2" -B -c "$1"
salt=$(command -v salt-call) && salt=$(readlink -f "$salt")
for python in "${salt:+${salt%/*}/bin/python3}" "${salt:+${salt%/*}/python3}" python3 /usr/libexec/platform-python; do
  [ -x "$(command -v "$python")" ] && exec "$python" -B -c "$1"
done
echo "this needs Python 3.6 or later, and there is no python3 in PATH" >&2; exit 127"#;

/// A helper serves one call at a time. Another is started for a parallel state, or for a call
/// that a callback leads to.
#[derive(Default)]
pub struct Idle(Mutex<Vec<Helper>>);

#[derive(Default)]
pub struct HostPython {
    pub(super) idle: Idle,
    /// Whether a function runs in a helper: on the controller or not, and by folder and name.
    pub(super) provided: Mutex<HashMap<(bool, PluginFolder, String), bool>>,
}

#[derive(Default)]
pub struct ControllerPython {
    pub(super) idle: Idle,
    /// To a runner on this machine.
    link: OnceCell<Result<Arc<Link>, Failure>>,
}

/// Dropping it ends the process.
pub struct Helper {
    pub link: Arc<Link>,
    pub stream: u64,
    is_set_up: bool,
    /// What it was last told.
    pub facts: Option<Facts>,
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.link.tell(HostCall::Hangup { stream: self.stream });
    }
}

impl Idle {
    pub fn take(&self) -> Option<Helper> {
        locked(&self.0).pop()
    }

    pub fn put(&self, helper: Helper) {
        locked(&self.0).push(helper);
    }
}

impl HostPython {
    /// The host has rebooted.
    pub fn forget_helpers(&self) {
        locked(&self.idle.0).clear();
    }
}

impl ControllerPython {
    pub async fn link(&self, fleet: &Fleet) -> Result<Arc<Link>, Failure> {
        let open = || async {
            let connection = joined(tokio::spawn(transport::connect_controller())).await;
            let connection = connection.map_err(|problem| Failure::new(problem.to_string()))?;
            Ok(Link::open("controller", connection, fleet.budget()))
        };
        self.link.get_or_init(open).await.clone()
    }

    pub fn opened(&self) -> Option<&Arc<Link>> {
        self.link.get()?.as_ref().ok()
    }
}

impl Helper {
    pub async fn start(link: Arc<Link>, python: &str, timeout: Duration) -> Result<Self, Failure> {
        let words = ["sh", "-c", FIND_PYTHON, "sh", include_str!("helper/boot.py"), python];
        match link.ask(HostCall::Start { command: words.map(Into::into).into() }, timeout).await? {
            HostReply::Stream(stream) => Ok(Self { link, stream, is_set_up: false, facts: None }),
            _ => Err(wrong_answer()),
        }
    }

    /// A new helper gets its own code first, and its setup with the request.
    pub fn encode(
        &mut self,
        mut request: Map,
        fleet: &Fleet,
        on_controller: bool,
    ) -> Result<Vec<u8>, Failure> {
        let mut message = Vec::new();
        if !std::mem::replace(&mut self.is_set_up, true) {
            let plugins = fleet.tree.plugins().map_err(|it| Failure::new(it.to_string()))?;
            write_line(SOURCES.into_iter().collect(), &mut message)?;
            request.set("setup", setup(fleet, plugins.all(), on_controller));
        }
        write_line(request, &mut message).map(|()| message)
    }
}

/// Python takes as long to start as a login does. This loads none of the tree's code, and the
/// first call meets any failure again.
pub async fn start_controller_helper(fleet: Arc<Fleet>) -> Result<(), Failure> {
    let link = fleet.controller_python.link(&fleet).await?;
    let mut helper = Helper::start(link, "", START_TIMEOUT).await?;
    let request = Map::new().with("do", "nothing").with("test", fleet.is_test());
    let message = helper.encode(request, &fleet, true)?.into();
    let call = HostCall::Exchange { stream: helper.stream, message, step: None };
    helper.link.ask(call, START_TIMEOUT).await?;
    fleet.controller_python.idle.put(helper);
    Ok(())
}

/// What a helper needs to know of the tree and of saltmarsh.
fn setup(fleet: &Fleet, plugins: &[Plugin], on_controller: bool) -> Map {
    let texts =
        |texts: &mut dyn Iterator<Item = String>| Value::List(texts.map(Into::into).collect());
    let describe = |plugin: &Plugin| {
        let described = Map::new()
            .with("folder", plugin.folder.name())
            .with("name", &plugin.name)
            .with("path", &plugin.path)
            .with("names", texts(&mut plugin.names.iter().cloned()))
            .with("is_virtual", plugin.is_virtual);
        Value::from(described)
    };
    let programs = fleet.tree.custom_names(PluginFolder::Modules).map(|it| format!("{it}.*"));
    let built_in = Map::new()
        .with("_modules", texts(&mut registry::all().map(|it| it.name.into()).chain(programs)))
        .with("_states", texts(&mut Function::all().map(|it| it.name().into())));
    Map::new()
        .with("plugins", Value::List(plugins.iter().map(describe).collect()))
        .with("built_in", built_in)
        .with("fallback", fleet.compatibility().salt_fallback && !on_controller)
}
