//! One function, called on many hosts at once.

use std::sync::Arc;
use std::time::Duration;

use crate::link::{Guest, value_of};
use saltmarsh_model::wire::{HostCall, Notice};
use saltmarsh_model::{Failure, Map, Value};
use saltmarsh_sls::{Facts, PluginFolder};

use super::{Fleet, Gathered, HostError};
use crate::python::Route;
use crate::registry;

#[derive(Clone)]
pub struct Call {
    pub function: String,
    pub arguments: Vec<Value>,
    pub keywords: Map,
}

impl Fleet {
    /// Whether templates can call `function`.
    pub fn knows(self: &Arc<Self>, function: &str) -> bool {
        registry::for_templates(function).is_some()
            || self.tree.custom_module(function).is_some()
            || self.python_route(PluginFolder::Modules, function) == Some(Route::Plugin)
    }

    /// Whether `function` changes hosts, and so is for [`crate::Job::call`].
    pub fn changes_hosts(self: &Arc<Self>, function: &str) -> bool {
        registry::changes_host(function) && !self.knows(function)
    }

    /// A function that runs on the host needs no pillar, so it works even while that is broken.
    pub async fn call(
        self: &Arc<Self>,
        hosts: &[usize],
        call: &Call,
        timeout: Duration,
    ) -> Gathered<Result<Value, String>> {
        let is_ours = self.python_route(PluginFolder::Modules, &call.function).is_none();
        if is_ours && registry::on_host(&call.function).is_some() {
            return self
                .gather(hosts, |fleet, host| fleet.call_on_host(host, call.clone(), timeout))
                .await;
        }
        let Call { function, arguments, keywords } = call.clone();
        self.render(hosts, move |fleet, _, scope| {
            Ok(fleet.tree.call(scope, &function, arguments.clone(), keywords.clone()))
        })
        .await
    }

    /// Calls a function during a run, as a template of the host would.
    pub(crate) async fn call_late(
        self: &Arc<Self>,
        host: usize,
        facts: Facts,
        function: String,
        arguments: Vec<Value>,
        keywords: Map,
    ) -> Result<Value, Failure> {
        let fleet = Arc::clone(self);
        self.render_late(host, facts, move |scope, _| {
            fleet.tree.call(scope, &function, arguments, keywords).map_err(Failure::new)
        })
        .await
    }

    async fn call_on_host(
        self: Arc<Self>,
        host: usize,
        call: Call,
        timeout: Duration,
    ) -> Result<Result<Value, String>, HostError> {
        self.contact(host).await?;
        let Some(link) = self.link(host) else {
            return Ok(Err("no host is connected".into()));
        };
        // With its pillar rendered, the host's secrets are known, and are masked in what it answers.
        let _ = self.facts(host).await;
        let Call { function, arguments, keywords } = call;
        let question = HostCall::Call { function, arguments, keywords };
        let show = |notice| {
            if let Notice::Output { text, .. } = notice {
                self.show_output(host, 0, text);
            }
            Ok(())
        };
        let answer = match self.is_followed() {
            true => Guest::new(link).ask(question, timeout, show).await,
            false => link.ask(question, timeout).await,
        };
        Ok(value_of(answer, timeout).map_err(|failure| failure.message))
    }
}
