//! Which hosts each stage runs on.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use saltmarsh_model::{Chunk, Diagnostic, Value};
use saltmarsh_sls::Facts;

use super::controller::{ADD_CONTROLLER, local_host};
use super::stage::{Hosts, Stage, Task};
use crate::{Faults, Fleet, HostProblem};

pub struct Targets {
    /// In inventory order.
    pub by_stage: Vec<Vec<usize>>,
    /// Each host of any stage is in one of these two.
    pub reached: BTreeMap<usize, Facts>,
    pub problems: BTreeMap<usize, HostProblem>,
}

/// `allowed` is the run's own target.
pub async fn find(
    fleet: &Arc<Fleet>,
    stages: &[Stage],
    allowed: &[usize],
    remarks: &mut Faults,
) -> Result<Targets, Faults> {
    let mut finder = Finder::new(fleet);
    let is_allowed: HashSet<usize> = allowed.iter().copied().collect();
    let local = local_host(fleet).filter(|host| is_allowed.contains(host));
    let (mut by_stage, mut faults) = (Vec::new(), Faults::default());
    for stage in stages {
        let mut hosts = finder.named_by(stage, local).await.unwrap_or_else(|found| {
            faults.merge(found);
            Vec::new()
        });
        let has_any = !hosts.is_empty();
        hosts.retain(|host| is_allowed.contains(host));
        if has_any && hosts.is_empty() {
            let message = format!("`{}` has no host in the run's target", stage.id);
            let note = "it does nothing, and counts as having succeeded";
            remarks.add_general(Diagnostic::warning(message).at(stage.location.clone()).note(note));
        }
        by_stage.push(hosts);
    }
    faults.or_else(())?;

    // What touches nothing can run on any host. One that takes part anyway is preferred.
    let mut all: BTreeSet<usize> = by_stage.iter().flatten().copied().collect();
    let is_homeless = |(stage, hosts): &(&Stage, &mut Vec<usize>)| {
        matches!(stage.task, Task::Own(..)) && hosts.is_empty()
    };
    if all.is_empty() && stages.iter().any(|stage| matches!(stage.task, Task::Own(..))) {
        all.extend(allowed.first());
    }
    let hosts = Vec::from_iter(all.iter().copied());
    let gathered = fleet.render(&hosts, |_, _, scope| Ok(scope.facts.clone())).await;
    gathered.faults.or_else(())?;
    let reached = BTreeMap::from_iter(gathered.found);
    let stand_in = reached.keys().next().or(all.first());
    stages.iter().zip(&mut by_stage).filter(is_homeless).for_each(|(_, it)| it.extend(stand_in));

    for (stage, hosts) in stages.iter().zip(&mut by_stage) {
        if let Task::States(chosen, _) | Task::Function(chosen, _) = &stage.task
            && let Some(size) = chosen.subset.filter(|size| *size > 0)
        {
            // Salt picks at random, but a plan and its apply must pick the same hosts.
            hosts.sort_by_key(|host| !reached.contains_key(host));
            hosts.truncate(size as usize);
            hosts.sort_unstable();
        }
    }
    let used: HashSet<usize> = by_stage.iter().flatten().copied().collect();
    Ok(Targets {
        by_stage,
        reached: reached.into_iter().filter(|(host, _)| used.contains(host)).collect(),
        problems: gathered.problems.into_iter().filter(|(host, _)| used.contains(host)).collect(),
    })
}

struct Finder<'a> {
    fleet: &'a Arc<Fleet>,
    places: HashMap<&'a str, usize>,
    groups: HashSet<&'a str>,
    /// By matcher and text.
    known: HashMap<(String, String), Vec<usize>>,
}

impl<'a> Finder<'a> {
    fn new(fleet: &'a Arc<Fleet>) -> Self {
        let hosts = || (0..fleet.size()).map(|host| fleet.host(host));
        Self {
            fleet,
            places: hosts().enumerate().map(|(place, host)| (host.id.as_str(), place)).collect(),
            groups: hosts().flat_map(|host| &host.groups).map(String::as_str).collect(),
            known: HashMap::new(),
        }
    }

    async fn named_by(
        &mut self,
        stage: &Stage,
        local: Option<usize>,
    ) -> Result<Vec<usize>, Faults> {
        match &stage.task {
            Task::States(hosts, _) | Task::Function(hosts, _) => {
                let found = self.matching(stage, hosts).await?;
                let may_be_empty =
                    matches!(stage.task, Task::States(..)) && hosts.expect_minions == Some(false);
                if found.is_empty() && !may_be_empty {
                    let text = hosts.tgt.join(",");
                    let fault = Diagnostic::error(format!("`tgt: {text}` matches no host"));
                    return Err(self.near(fault, stage, &text).into());
                }
                Ok(found)
            }
            Task::Wait(wait) => self.listed(stage, &wait.id_list),
            Task::Own(chunk, _) if local.is_some() || touches_nothing(chunk) => {
                Ok(Vec::from_iter(local))
            }
            Task::Own(chunk, _) => {
                let function = chunk.full_function();
                let message =
                    format!("{function} would run on the controller, which is not in the target");
                let help = format!("run it on a host with `salt.state`, or {ADD_CONTROLLER}");
                Err(Diagnostic::error(message).at(stage.location.clone()).help(help).into())
            }
            _ => Ok(Vec::new()),
        }
    }

    async fn matching(&mut self, stage: &Stage, hosts: &Hosts) -> Result<Vec<usize>, Faults> {
        let key = (hosts.tgt_type.clone(), hosts.tgt.join(","));
        let (matcher, text) = (key.0.as_str(), key.1.as_str());
        if matcher == "list" && hosts.expect_minions != Some(false) {
            return self.listed(stage, &super::stage::split(&hosts.tgt));
        } else if let Some(&host) = self.places.get(text)
            && ["glob", "compound"].contains(&matcher)
            && !self.groups.contains(text)
        {
            // A stage for each host must not cost a look at every host each time.
            return Ok(vec![host]);
        } else if let Some(found) = self.known.get(&key) {
            return Ok(found.clone());
        }
        let target = (self.fleet.tree.target_as(matcher, text))
            .map_err(|cause| Diagnostic::error(cause).at(stage.location.clone()))?;
        let found = self.fleet.matching(&Arc::new(target)).await?;
        self.known.insert(key, found.clone());
        Ok(found)
    }

    fn listed(&self, stage: &Stage, ids: &[String]) -> Result<Vec<usize>, Faults> {
        let place = |id: &String| {
            let fault = || Diagnostic::error(format!("there is no host `{id}` in the inventory"));
            let place = self.places.get(id.as_str()).copied();
            place.ok_or_else(|| Faults::from(self.near(fault(), stage, id)))
        };
        Ok(Vec::from_iter(ids.iter().map(place).collect::<Result<BTreeSet<_>, _>>()?))
    }

    fn near(&self, fault: Diagnostic, stage: &Stage, text: &str) -> Diagnostic {
        let ids = (0..self.fleet.size()).map(|host| self.fleet.host(host).id.as_str());
        fault.at(stage.location.clone()).suggest(text, ids)
    }
}

fn touches_nothing(chunk: &Chunk) -> bool {
    let looks = |guard: &&str| match chunk.arguments.field(guard) {
        None | Some(Value::Null | Value::Bool(_)) => false,
        Some(_) => true,
    };
    let is_sleep = chunk.module == "module"
        && chunk.name == "test.sleep"
        && !chunk.arguments.keys().any(|key| key.to_string().contains('.'));
    (chunk.module == "test" || is_sleep)
        && !["onlyif", "unless", "creates", "check_cmd"].iter().any(looks)
}
