//! Decides whether a function is Python's or ours, without starting Python where the text says no.

use saltmarsh_model::Diagnostic;
use saltmarsh_sls::PluginFolder;

use crate::functions::Function;
use crate::{Fleet, registry};

/// Why a function may run in a helper. Only the helper can say whether it does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// A plug-in reads as if it had the function.
    Plugin,
    /// We lack it, and a plug-in may have it under a name that its text does not show.
    Hidden,
    /// Nothing but Salt can have it.
    Fallback,
}

impl Fleet {
    pub(crate) fn python_route(&self, folder: PluginFolder, function: &str) -> Option<Route> {
        // A folder that cannot be read must not let a built-in function take a plug-in's place.
        let Ok(plugins) = self.tree.plugins() else { return Some(Route::Plugin) };
        let falls_back = self.compatibility().salt_fallback
            && matches!(folder, PluginFolder::Modules | PluginFolder::States)
            && function.contains('.');
        let route = match () {
            () if plugins.mention(folder, function) => return Some(Route::Plugin),
            () if falls_back => Route::Fallback,
            () if plugins.may_hide(folder, function) => Route::Hidden,
            () => return None,
        };
        (!self.has_without_python(folder, function)).then_some(route)
    }

    pub(crate) fn has_without_python(&self, folder: PluginFolder, function: &str) -> bool {
        match folder {
            PluginFolder::States => Function::find_in(&self.tree, function).is_some(),
            PluginFolder::Modules => {
                registry::exists(function) || self.tree.custom_module(function).is_some()
            }
            _ => false,
        }
    }

    pub(crate) fn has_python_pillar(&self) -> bool {
        self.tree.plugins().is_ok_and(|it| it.of(PluginFolder::Pillar).next().is_some())
    }

    pub(crate) fn has_python_grains(&self) -> Result<bool, Diagnostic> {
        let plugins = self.tree.plugins().map_err(Diagnostic::clone)?;
        Ok(plugins.of(PluginFolder::Grains).next().is_some())
    }
}
