use saltmarsh_host_modules::Result;
use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::{Map, Value, arguments};

use crate::{Controller, Template};

arguments! {
    pub struct Templating {
        /// `jinja` renders the contents as a template.
        template: Engine = Engine::None,
        /// Variables for the template.
        context: Map,
        /// Variables for the template, unless `context` has them.
        defaults: Map,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    None,
    Jinja,
}

impl FromArgument for Engine {
    fn kind() -> String {
        "jinja".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        match value.as_str() {
            Some("jinja") => Ok(Self::Jinja),
            _ if !value.is_truthy() => Ok(Self::None),
            _ => Err(format!("{value:#} templates are not supported, only jinja")),
        }
    }
}

impl Templating {
    pub fn is_on(&self) -> bool {
        self.template == Engine::Jinja
    }

    /// `variables` are the state's own, such as `name` and `source`.
    pub fn render(
        &self,
        template: Template<'_>,
        mut variables: Map,
        controller: &dyn Controller,
    ) -> Result<String> {
        variables.extend(self.defaults.clone().into_iter().chain(self.context.clone()));
        controller.render(template, &variables)
    }
}
