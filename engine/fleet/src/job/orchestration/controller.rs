//! The controller in the place of Salt's master: what an orchestrate file's templates see.

use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Map, Value};
use saltmarsh_sls::{Answer, Environment, Facts, Rendering, Scope, merge};

use crate::hosts::{HostEnvironment, Phase, web};
use crate::{Fleet, registry};

pub const ADD_CONTROLLER: &str = "list the controller in the inventory as a local host";

/// The host of the inventory that is the controller itself.
pub fn local_host(fleet: &Fleet) -> Option<usize> {
    (0..fleet.size()).find(|&host| fleet.host(host).access.local)
}

/// As on a master, its id ends in `_master`, and the pillar's top file is matched against that.
pub fn facts(fleet: &Fleet) -> Facts {
    let mut grains = saltmarsh_host_modules::grains::collect();
    let id = format!("{}_master", grains.field("fqdn").map(Value::to_string).unwrap_or_default());
    grains.set("id", &id);
    grains.extend(fleet.given_grains().clone());
    Facts { id, grains: Arc::new(grains), ..Facts::default() }
}

/// Blocks, as it renders the pillar. `overrides` goes over that.
pub fn scope(fleet: &Arc<Fleet>, bare: &Facts, overrides: &Map) -> Result<Scope, Vec<Diagnostic>> {
    let mut given = fleet.given_pillar().clone();
    merge(&mut given, overrides);
    let note = format!("this is the pillar of {}, which the orchestrate file is given", bare.id);
    let pillar = (fleet.tree.pillar(&scope_in(fleet, bare.clone(), Phase::Pillar), &given))
        .map_err(|faults| Vec::from_iter(faults.into_iter().map(|it| it.note(&note))))?;
    Ok(scope_in(fleet, Facts { pillar: Arc::new(pillar), ..bare.clone() }, Phase::States))
}

fn scope_in(fleet: &Arc<Fleet>, facts: Facts, phase: Phase) -> Scope {
    let local = local_host(fleet);
    let inner = HostEnvironment::new(fleet, local.unwrap_or_default(), phase);
    let scope = fleet.scope(facts, Arc::clone(&inner));
    match local {
        Some(_) => scope,
        None => {
            let environment = Arc::new(Hostless { fleet: Arc::clone(fleet), inner, phase });
            Scope { environment, ..scope }
        }
    }
}

/// Answers what needs no host. The host that `inner` has is never asked.
struct Hostless {
    fleet: Arc<Fleet>,
    inner: Arc<HostEnvironment>,
    phase: Phase,
}

impl Hostless {
    fn needs_host(&self, function: &str) -> bool {
        registry::on_host(function).is_some()
            || function == web::NAME
            || self.fleet.tree.custom_module(function).is_some()
            // The pillar's Python runs on the controller.
            || self.phase != Phase::Pillar && registry::for_templates(function).is_none()
    }
}

impl Environment for Hostless {
    fn knows(&self, function: &str) -> bool {
        match self.phase {
            Phase::Pillar => self.inner.knows(function),
            _ => self.fleet.knows(function),
        }
    }

    fn overrides(&self, function: &str) -> bool {
        self.phase == Phase::Pillar && self.inner.overrides(function)
    }

    fn call(&self, function: &str, arguments: Vec<Value>, keywords: Map) -> Result<Value, String> {
        self.answer(function, arguments, keywords).map(|answer| answer.value)
    }

    fn answer(
        &self,
        function: &str,
        arguments: Vec<Value>,
        keywords: Map,
    ) -> Result<Answer, String> {
        if self.needs_host(function) {
            return Err(format!("an orchestrate file has no host to ask; {ADD_CONTROLLER}"));
        }
        self.inner.answer(function, arguments, keywords)
    }

    fn render(&self, rendering: Rendering<'_>) -> Option<Result<Value, Diagnostic>> {
        if self.phase == Phase::Pillar {
            return self.inner.render(rendering);
        }
        let message =
            format!("{}: its renderer `{}` needs a host", rendering.file, rendering.renderer);
        Some(Err(Diagnostic::error(message).help(ADD_CONTROLLER)))
    }
}
