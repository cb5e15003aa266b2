//! The states whose work Python does: a plug-in's own, Salt's, and `module.run` of their functions.

use saltmarsh_host_modules::functions::Call;
use saltmarsh_host_states::module_calls;
use saltmarsh_model::Map;
use saltmarsh_model::arguments::Arguments;
use saltmarsh_model::options::GuardOptions;
use saltmarsh_sls::PluginFolder;

use crate::hosts::HostEnvironment;

#[derive(Clone)]
pub enum Plugin {
    /// `optional` names the arguments that are ours, and that it gets too if it takes them.
    State { optional: Vec<String> },
    /// With `waits`, they are called only when a watched state has changed.
    Functions { calls: Vec<Call>, waits: bool },
}

impl Plugin {
    /// For a `module.*` state with the common options taken out, if Python has a function of its.
    pub fn of_calls(state: &str, arguments: &Map, host: &HostEnvironment) -> Option<Self> {
        let waits = state.strip_prefix("module.")? != "run";
        let calls = module_calls(arguments).ok()?;
        let in_python =
            calls.iter().filter(|it| host.is_python(PluginFolder::Modules, &it.function));
        (in_python.count() > 0).then_some(Self::Functions { calls, waits })
    }
}

/// The arguments that we act on, and that Salt passes on to a state function too.
pub fn shared_options(arguments: &Map) -> Map {
    let names = GuardOptions::marks(arguments).into_iter().map(|it| it.name).chain(["timeout"]);
    names.filter_map(|name| Some((name, arguments.field(name)?.clone()))).collect()
}
