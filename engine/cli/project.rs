//! The settings, resolved once before any work starts, and the fleet that they describe.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_fleet::graph::Batching;
use saltmarsh_fleet::inventory::Inventory;
use saltmarsh_fleet::transport::{System, Transport};
use saltmarsh_fleet::{Faults, Fleet, Request};
use saltmarsh_model::Diagnostic;
use saltmarsh_model::options::Share;
use saltmarsh_sls::{Selection, Target, Tree};

use crate::arguments::{Format, Settings};
use crate::config;

mod embedded {
    use saltmarsh_fleet::transport::RunnerImage;
    include!(concat!(env!("OUT_DIR"), "/embedded.rs"));
}

const CONNECTIONS: usize = 32;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Apply,
    DryRun,
    Show,
    /// No host is touched, and none need be named.
    Check,
}

pub struct Project {
    pub settings: Settings,
    pub fleet: Arc<Fleet>,
}

impl Project {
    pub fn open(flags: Settings, purpose: Purpose) -> Result<Self, Faults> {
        let (mut settings, folder) = config::complete(flags)?;
        let usual = |names: &[&str], fits: fn(&Path) -> bool| {
            names.iter().map(|name| folder.join(name)).find(|path| fits(path))
        };
        if settings.states.is_empty() {
            settings.states.extend(usual(&["states", "salt"], Path::is_dir));
        }
        if settings.pillar_root.is_empty() {
            settings.pillar_root.extend(usual(&["pillar"], Path::is_dir));
        }
        if settings.inventory.is_none() {
            settings.inventory =
                usual(&["roster", "inventory", "inventory.yaml", "inventory.ini"], Path::is_file);
        }
        if let Some(missing) =
            settings.ssh_config.as_ref().filter(|file| !file.exists() && *file != "none")
        {
            return Err(Diagnostic::error(format!(
                "the ssh_config {} does not exist",
                missing.display()
            ))
            .into());
        }

        let inventory = match &settings.inventory {
            Some(file) if !settings.local => Inventory::load(file)?,
            _ if settings.local || purpose == Purpose::Check => Inventory::local(),
            _ => {
                let help = "name one with --inventory or in saltmarsh.yaml, or use --local for this machine";
                return Err(Diagnostic::error("there is no inventory").help(help).into());
            }
        };
        let tree = Tree::new(&settings.states, &settings.pillar_root, embedded::FORMULAS)?;
        let transport = System {
            ssh_config: settings.ssh_config.clone(),
            sudo: settings.sudo,
            connect_timeout: settings.connect_timeout.unwrap_or(CONNECT_TIMEOUT),
            state_folder: state_folder()?,
            runners: embedded::RUNNERS,
            runner_hash: embedded::RUNNER_HASH,
        };
        let fleet_settings = saltmarsh_fleet::Settings {
            transport: (purpose != Purpose::Check)
                .then(|| Box::new(transport) as Box<dyn Transport>),
            connections: settings.connections.map_or(CONNECTIONS, usize::from),
            grains: settings.grains.clone().unwrap_or_default(),
            pillar: settings.pillar.clone().unwrap_or_default(),
            test: purpose == Purpose::DryRun,
        };
        Ok(Self { fleet: Fleet::new(inventory, tree, fleet_settings), settings })
    }

    /// The chosen output format, which must be one that the command has.
    pub fn format(&self, offered: &[Format]) -> Result<Format, Diagnostic> {
        let name = |format: &Format| format!("{format:?}").to_lowercase();
        match self.settings.out.unwrap_or(Format::Text) {
            chosen if offered.contains(&chosen) => Ok(chosen),
            chosen => {
                Err(Diagnostic::error(format!("this command has no `--out {}`", name(&chosen)))
                    .help(format!(
                        "it has {}",
                        offered.iter().map(name).collect::<Vec<_>>().join(", ")
                    )))
            }
        }
    }

    /// Places in the inventory; never none.
    pub async fn targets(&self) -> Result<Vec<usize>, Faults> {
        let all = 0..self.fleet.size();
        let Some(expression) = &self.settings.target else {
            return match all.is_empty() {
                true => Err(Diagnostic::error("the inventory has no hosts").into()),
                false => Ok(all.collect()),
            };
        };
        // A host's own id is data, whatever it would mean as an expression.
        if let Some(host) = all.clone().find(|&host| self.fleet.host(host).id == *expression)
            && all.clone().all(|host| !self.fleet.host(host).groups.contains(expression))
        {
            return Ok(vec![host]);
        }
        let target = Target::parse(expression)
            .map_err(|cause| Diagnostic::error(format!("--target: {cause}")))?;
        let targets = self.fleet.matching(&Arc::new(target)).await?;
        if targets.is_empty() {
            let fault = Diagnostic::error(format!("the target `{expression}` matches no host"));
            return Err(fault
                .suggest(expression, all.map(|host| self.fleet.host(host).id.as_str()))
                .into());
        }
        Ok(targets)
    }

    pub async fn request(&self, selection: Selection) -> Result<Request, Faults> {
        let max_fail = self.settings.max_fail;
        if max_fail.is_some() && self.settings.batch.is_none() {
            return Err(Diagnostic::error("--max-fail needs --batch").into());
        }
        let batch =
            self.settings.batch.map(Share::as_batch).transpose().map_err(Diagnostic::error)?;
        let batching =
            batch.map(|batch| Batching { batch, max_fail: max_fail.unwrap_or(Share::Hosts(0)) });
        Ok(Request { selection, targets: self.targets().await?, batching })
    }
}

/// Where saltmarsh keeps things on the controller.
fn state_folder() -> Result<PathBuf, Diagnostic> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let standard =
        variable("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let folder =
        variable("SALTMARSH_STATE_DIR").or(standard.map(|folder| folder.join("saltmarsh")));
    folder.and_then(|folder| std::path::absolute(folder).ok()).ok_or_else(|| {
        Diagnostic::error("there is no home folder to keep state in")
            .help("set SALTMARSH_STATE_DIR")
    })
}
