//! Every state function, wherever it runs.

mod substitutes;

use saltmarsh_host_states::EXTENSION;
use saltmarsh_model::arguments::{ArgumentError, Parameter};
use saltmarsh_model::{Chunk, Diagnostic, Map};
#[doc(hidden)]
pub use saltmarsh_network_states::mask_inline_secrets;
use saltmarsh_sls::Tree;
pub use substitutes::{advice, substitute};

#[derive(Clone, Copy)]
pub enum Function {
    Host(&'static saltmarsh_host_states::Function),
    /// Runs in the controller, and dials through the host.
    Network(&'static saltmarsh_network_states::Function),
}

macro_rules! either {
    ($function:expr, $inner:ident => $field:expr) => {
        match $function {
            Function::Host($inner) => $field,
            Function::Network($inner) => $field,
        }
    };
}

impl Function {
    pub fn all() -> impl Iterator<Item = Self> {
        let network = saltmarsh_network_states::FUNCTIONS.iter().map(Self::Network);
        saltmarsh_host_states::FUNCTIONS.iter().map(Self::Host).chain(network)
    }

    pub fn find(name: &str) -> Option<Self> {
        Self::all().find(|function| function.name() == name)
    }

    /// As [`Self::find`], or else one that a program in the tree provides.
    pub fn find_in(tree: &Tree, name: &str) -> Option<Self> {
        Self::find(name).or_else(|| tree.custom_state(name).map(|_| Self::Host(&EXTENSION)))
    }

    pub fn is_extension(self) -> bool {
        matches!(self, Self::Host(function) if std::ptr::eq(function, &EXTENSION))
    }

    pub fn name(self) -> &'static str {
        either!(self, function => function.name)
    }

    pub fn doc(self) -> &'static str {
        either!(self, function => function.doc)
    }

    /// Whether it reacts to `watch` and `listen`.
    pub fn reacts(self) -> bool {
        either!(self, function => function.reacts)
    }

    pub fn parameters(self) -> Vec<Parameter> {
        either!(self, function => (function.parameters)())
    }

    pub fn declares(self, argument: &str) -> bool {
        self.parameters()
            .iter()
            .any(|known| known.name == argument || known.aliases.contains(&argument))
    }

    pub fn validate(self, arguments: &Map) -> Result<(), Vec<ArgumentError>> {
        either!(self, function => (function.validate)(arguments))
    }
}

pub(crate) fn unknown(chunk: &Chunk) -> Diagnostic {
    let name = chunk.full_function();
    let fault = Diagnostic::error(format!("there is no state function `{name}`"))
        .at(chunk.location.clone());
    if chunk.module == "salt" {
        return fault.help("an orchestrate file is run with `--orchestrate`");
    }
    fault.help(advice(&name))
}
