//! A host's grains, weakest first: those that its runner found, the tree's `_grains`, its
//! /etc/salt/grains, the inventory and the command line.

use std::sync::Arc;

use saltmarsh_host_modules::grains::server_id;
use saltmarsh_model::{Map, Value};
use saltmarsh_sls::{Facts, text, yaml};

use super::{Fleet, HostEnvironment, HostError, Phase};
use crate::workers::Lane;
use crate::{HostProblem, ProblemKind};

const FILE: &str = "/etc/salt/grains";

impl Fleet {
    /// `file` is the contents of the host's /etc/salt/grains.
    pub(super) async fn complete_grains(
        self: &Arc<Self>,
        host: usize,
        mut grains: Map,
        file: Option<&[u8]>,
    ) -> Result<Facts, HostError> {
        let from_file = file.map(read_file).transpose().map_err(HostError::Problem)?;
        let has_python = self.has_python_grains().map_err(|it| HostError::Faults(vec![it]))?;
        if has_python && self.touches_hosts() {
            let so_far = self.declared_facts(host, grains.clone());
            grains.extend(self.python_grains(host, so_far).await?);
        }
        grains.extend(from_file.unwrap_or_default());
        Ok(self.declared_facts(host, grains))
    }

    /// What the inventory and the command line say of a host, laid over `grains`.
    pub(super) fn declared_facts(&self, host: usize, mut grains: Map) -> Facts {
        let host = self.host(host);
        grains.set("id", &host.id);
        grains.set("server_id", server_id(&host.id));
        grains.extend(host.grains.clone().into_iter().chain(self.settings.grains.clone()));
        grains.shrink_to_fit();
        Facts {
            id: host.id.clone(),
            groups: host.groups.clone(),
            grains: Arc::new(grains),
            pillar: Arc::new(host.variables.clone()),
        }
    }

    async fn python_grains(self: &Arc<Self>, host: usize, facts: Facts) -> Result<Map, HostError> {
        // Like a mine function it may not ask for hosts' facts, as those wait for it.
        let environment = HostEnvironment::for_mine(self, host, Phase::States);
        self.scope(facts, Arc::clone(&environment));
        let own = Arc::clone(&environment);
        let ask = move || own.caller(false).map(|caller| caller.grains()).transpose();
        match self.workers.run(Lane::Mine, ask).await? {
            Ok(found) => {
                let (grains, warnings) = found.unwrap_or_default();
                warnings.into_iter().for_each(|warning| self.warn(warning));
                Ok(grains)
            }
            Err(fault) => Err(HostError::Problem(environment.problem().unwrap_or_else(|| {
                let remedy =
                    "without its `_grains` it would get the wrong states, so mend that first";
                HostProblem::new(ProblemKind::Unready, fault.to_string(), remedy)
            }))),
        }
    }
}

fn read_file(contents: &[u8]) -> Result<Map, HostProblem> {
    let loaded = text::decode(contents, FILE)
        .and_then(|text| yaml::load(&text, FILE))
        .map_err(|fault| fault.to_string());
    let grains = loaded.and_then(|loaded| match loaded {
        Value::Map(grains) => Ok(grains),
        Value::Null => Ok(Map::new()),
        other => Err(format!("{FILE} holds {}, not a mapping", other.kind())),
    });
    grains.map_err(|cause| {
        HostProblem::new(ProblemKind::Unready, cause, "mend that file on the host")
    })
}
