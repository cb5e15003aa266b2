//! The settings, resolved once before any work starts, and the fleet that they describe.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_fleet::graph::Batching;
use saltmarsh_fleet::inventory::{Inventory, Listing};
use saltmarsh_fleet::master::Choice;
use saltmarsh_fleet::record::Records;
use saltmarsh_fleet::transport::{Sharing, System, Transport};
use saltmarsh_fleet::{Compatibility, Faults, Fleet, Request};
use saltmarsh_model::Diagnostic;
use saltmarsh_model::options::Share;
use saltmarsh_secrets::{Secrets, Vault};
use saltmarsh_sls::{Cipher, Decrypter, Selection, Tree};

use crate::arguments::Settings;
use crate::config::Completed;
use crate::{config, history, places, prompt};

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
    /// Where saltmarsh.yaml is, or would be.
    pub folder: PathBuf,
    /// It pins the gitfs remotes.
    pub lock_file: Option<PathBuf>,
    pub fleet: Arc<Fleet>,
    pub vault: Arc<Vault>,
    /// With `--failed`, the only hosts that may be targets.
    failed: Option<Vec<String>>,
}

impl Project {
    pub fn open(flags: Settings, purpose: Purpose, secrets: &Arc<Secrets>) -> Result<Self, Faults> {
        Self::of(config::complete(flags)?, purpose, secrets)
    }

    /// The same project with new connections, and nothing remembered of its hosts.
    pub fn reopen(&self, purpose: Purpose, secrets: &Arc<Secrets>) -> Result<Self, Faults> {
        let settings = Settings { ask_sudo_password: false, ..self.settings.clone() };
        let completed = config::complete(self.settings.clone())?;
        Self::of(Completed { settings, ..completed }, purpose, secrets)
    }

    fn of(completed: Completed, purpose: Purpose, secrets: &Arc<Secrets>) -> Result<Self, Faults> {
        let Completed { mut settings, folder, master } = completed;
        let state_folder = places::state_folder()?;
        let earlier = settings
            .failed
            .as_deref()
            .map(|run| history::find(&Records::in_folder(&state_folder), run))
            .transpose()?;
        // By its id, since "last" will mean another run when a saved plan is applied.
        settings.failed = earlier.as_ref().map(|record| record.origin.id.clone());
        if let Some(missing) =
            settings.ssh_config.as_ref().filter(|file| !file.exists() && *file != "none")
        {
            return Err(Diagnostic::error(format!(
                "the ssh_config {} does not exist",
                missing.display()
            ))
            .into());
        }

        let vault = Arc::new(vault(&settings, purpose, secrets)?);
        let listing = match &settings.inventory {
            Some(file) if !settings.local => Listing::load(file, &vault)?,
            _ if settings.local || purpose == Purpose::Check => Inventory::local().into(),
            _ => {
                let help = "name one with --inventory or in saltmarsh.yaml, or use --local for this machine";
                return Err(Diagnostic::error("there is no inventory").help(help).into());
            }
        };
        let keys = Arc::new(Keys(Arc::clone(&vault))) as Arc<dyn Decrypter>;
        let site = master.site(&Choice {
            states: &settings.states,
            pillar: &settings.pillar_root,
            saltenv: settings.saltenv.as_deref(),
            pillarenv: settings.pillarenv.as_deref(),
            state_folder: &state_folder,
            secrets,
        })?;
        let tree = Tree::of_site(site, embedded::FORMULAS, &keys)?;
        settings.sudo_password = sudo_password(&settings, purpose)?;
        let transport = System {
            ssh_config: settings.ssh_config.clone(),
            sudo: settings.sudo,
            sudo_password: settings.sudo_password.clone(),
            vault: Arc::clone(&vault),
            connect_timeout: settings.connect_timeout.unwrap_or(CONNECT_TIMEOUT),
            state_folder,
            runners: embedded::RUNNERS,
            runner_hash: embedded::RUNNER_HASH,
        };
        let persist = settings.persist.filter(|idle| !idle.is_zero());
        let transport = Sharing::new(transport, persist, settings.reuse_control_socket);
        let fleet_settings = saltmarsh_fleet::Settings {
            transport: (purpose != Purpose::Check)
                .then(|| Box::new(transport) as Box<dyn Transport>),
            connections: settings.connections.map_or(CONNECTIONS, usize::from),
            grains: settings.grains.clone().unwrap_or_default(),
            pillar: settings.pillar.clone().unwrap_or_default(),
            test: purpose == Purpose::DryRun,
            secrets: Arc::clone(secrets),
        };
        let mut compatibility = Compatibility::default();
        compatibility.warn_of_unknown_arguments = settings.warns_of_unknown_arguments();
        compatibility.salt_fallback = settings.salt_fallback;
        compatibility.skip_unreachable = settings.skip_unreachable;
        compatibility.repeat_failed = settings.repeat_failed;
        compatibility.state_aggregate = settings.state_aggregate;
        compatibility.history_runs = settings.history_runs;
        compatibility.history_megabytes = settings.history_size;
        compatibility.undo_on_failure =
            settings.on_failure == Some(crate::arguments::OnFailure::Undo);
        compatibility.undo_on_lockout = settings.lockout == Some(crate::arguments::Lockout::Undo);
        compatibility.warn_of_lockout = settings.lockout == Some(crate::arguments::Lockout::Warn);
        if settings.lockout_timeout.is_some_and(|timeout| timeout.is_zero()) {
            return Err(Diagnostic::error("`lockout_timeout` must be more than 0").into());
        }
        compatibility.lockout_timeout = settings.lockout_timeout;
        let fleet = Fleet::with_compatibility(listing, tree, fleet_settings, compatibility);
        fleet.set_project(&folder, folder.join(places::RECIPIENTS_FILE), Arc::clone(&vault));
        Ok(Self {
            fleet,
            settings,
            folder,
            lock_file: master.lock_file(),
            vault,
            failed: earlier.as_ref().map(history::failed_hosts),
        })
    }

    pub fn state_roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.fleet.tree.site().states.values().flatten()
    }

    /// Places in the inventory. Only `--failed` can leave none.
    pub async fn targets(&self) -> Result<Vec<usize>, Faults> {
        let mut targets = self.named_hosts().await?;
        targets.retain(|&host| {
            self.failed.as_ref().is_none_or(|failed| failed.contains(&self.fleet.host(host).id))
        });
        self.fleet.inventory_faults(&targets).or_else(targets)
    }

    async fn named_hosts(&self) -> Result<Vec<usize>, Faults> {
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
        let target = (self.fleet.tree.target(expression))
            .map_err(|cause| Diagnostic::error(format!("--target: {cause}")))?;
        let targets = self.fleet.matching(&Arc::new(target)).await?;
        if targets.is_empty() {
            let fault = Diagnostic::error(format!("the target `{expression}` matches no host"));
            if expression.contains(',') && !expression.contains(['@', ' ']) {
                return Err(fault
                    .help(format!("write a list of hosts as `L@{expression}`"))
                    .into());
            }
            return Err(fault
                .suggest(expression, all.map(|host| self.fleet.host(host).id.as_str()))
                .into());
        }
        Ok(targets)
    }

    pub fn batching(&self) -> Result<Option<Batching>, Diagnostic> {
        let max_fail = self.settings.max_fail;
        if max_fail.is_some() && self.settings.batch.is_none() {
            return Err(Diagnostic::error("--max-fail needs --batch"));
        }
        let batch =
            self.settings.batch.map(Share::as_batch).transpose().map_err(Diagnostic::error)?;
        Ok(batch.map(|batch| Batching { batch, max_fail: max_fail.unwrap_or(Share::Hosts(0)) }))
    }

    pub fn request(&self, selection: Selection, targets: Vec<usize>) -> Result<Request, Faults> {
        Ok(Request { selection, batching: self.batching()?, targets })
    }
}

fn sudo_password(settings: &Settings, purpose: Purpose) -> Result<Option<String>, Diagnostic> {
    if !settings.ask_sudo_password || purpose == Purpose::Check {
        return Ok(settings.sudo_password.clone());
    }
    prompt::hidden("sudo password: ").map(Some).map_err(|error| {
        Diagnostic::error(format!("cannot ask for the sudo password: {error}"))
            .help("keep it as a secret in `sudo_password` instead")
    })
}

/// `check` does without keys, so that it can run where there are none.
pub fn vault(
    settings: &Settings,
    purpose: Purpose,
    secrets: &Arc<Secrets>,
) -> Result<Vault, Diagnostic> {
    let identity_file = places::identity_file().unwrap_or_default();
    let gpg_home = settings.gpg_keydir.clone();
    match &gpg_home {
        Some(home) if !home.is_dir() => {
            Err(Diagnostic::error(format!("the gpg_keydir {} is not a folder", home.display())))
        }
        _ => {
            Ok(Vault::new(identity_file, gpg_home, purpose == Purpose::Check, Arc::clone(secrets))
                .with_ansible_password_file(settings.vault_password_file.clone()))
        }
    }
}

struct Keys(Arc<Vault>);

impl Decrypter for Keys {
    fn decrypt(&self, cipher: Cipher, text: &str) -> Option<Result<String, String>> {
        match cipher {
            Cipher::Age => self.0.open_age(text),
            Cipher::Gpg => self.0.open_gpg(text),
        }
    }
}
