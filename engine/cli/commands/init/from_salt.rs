//! Turns the configuration of a Salt master into a saltmarsh.yaml that points at the same tree.

use std::path::{Path, PathBuf};

use saltmarsh_fleet::master::{self, Master};
use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::{Diagnostic, Map, Value, wildcard};
use saltmarsh_sls::{DataFile, yaml};

use crate::config;

/// The settings of Salt's daemons and their output, which decide nothing about a host's states.
const OF_DAEMONS: &str = "interface ipv6 publish_port ret_port user pidfile root_dir conf_file \
    pki_dir cachedir sock_dir extension_modules verify_env keep_jobs* timeout gather_job_timeout \
    loop_interval output* color cli_summary show_* state_output* state_verbose max_open_files \
    worker_threads *_hwm zmq_* tcp_* transport auto_accept auto*_file autosign_* open_mode \
    master_sign_* key* rotate_aes_key hash_type log_* job_cache minion_data_cache presence_events \
    ping_on_rotate pillar_cache* pillar_safe_render_error *_update_interval *_provider *_global_lock \
    file_buffer_size fileserver_list_cache_time ssh_log_file ssh_minion_opts ssh_wipe thin_*";
/// The keys of `vault` that say how to reach it. The rest is about tokens for minions.
const OF_VAULT: [&str; 5] = ["url", "verify", "namespace", "server", "auth"];
const CREDENTIALS: [(&str, &str); 2] = [("token", "VAULT_TOKEN"), ("secret_id", "VAULT_SECRET_ID")];

const HEADER: &str =
    "# Written by `saltmarsh init --from-salt`. The settings under `master` have Salt's names.\n";

pub struct Migration {
    pub config: String,
    pub has_inventory: bool,
    /// What could not be carried over, a sentence each.
    pub left: Vec<String>,
    /// The settings that only Salt's daemons need.
    pub unneeded: Vec<String>,
}

/// `folder` is like /etc/salt, or is the file `master` itself.
pub fn migrate(folder: &Path) -> Result<Migration, Diagnostic> {
    let given = std::path::absolute(folder).map_err(|it| Diagnostic::error(it.to_string()))?;
    let (folder, main) = match given.parent().filter(|_| given.is_file()) {
        Some(parent) => (parent.to_owned(), given),
        None => (given.clone(), given.join("master")),
    };
    let mut salt = read_all(&main, &folder)?;
    let mut migration = Migration {
        config: String::new(),
        has_inventory: false,
        left: Vec::new(),
        unneeded: Vec::new(),
    };
    let mut project = Map::new();
    for (ours, theirs, usual) in
        [("inventory", "roster_file", "roster"), ("gpg_keydir", "gpg_keydir", "gpgkeys")]
    {
        let named = salt.take(theirs).map(|path| folder.join(path.to_string()));
        match named.clone().unwrap_or_else(|| folder.join(usual)) {
            path if path.exists() => project.set(ours, path.display().to_string()),
            path => migration
                .left
                .extend(named.map(|_| format!("{theirs}: {} does not exist", path.display()))),
        }
    }
    migration.has_inventory = project.field("inventory").is_some();
    project.set("unknown_arguments", "warn");
    project.set("repeat_failed", true);
    project.set("lockout", "undo");
    project.set(master::SECTION, migration.carry(salt, &folder));

    let options = Map::new().with("default_flow_style", false).with("sort_keys", false);
    let text = yaml::dump(&project.into(), &options).map_err(Diagnostic::error)?;
    migration.config = format!("{HEADER}{}\n", text.trim_end());
    Ok(migration)
}

/// As in Salt, the included files merge with each other, and then replace the main file's keys.
fn read_all(main: &Path, folder: &Path) -> Result<Map, Diagnostic> {
    let mut settings = if main.exists() { read(main)? } else { Map::new() };
    let usual = settings.take("default_include").unwrap_or_else(|| "master.d/*.conf".into());
    let mut found_any = main.exists();
    for patterns in [Some(usual), settings.take("include")].into_iter().flatten() {
        let mut included = Map::new();
        let refuse = |cause| Diagnostic::error(format!("{}: `include`: {cause}", main.display()));
        for pattern in Vec::<String>::from_argument(&patterns).map_err(refuse)? {
            for file in master::expand(folder, &pattern).map_err(refuse)? {
                join(&mut included, read(&file)?);
                found_any = true;
            }
        }
        settings.extend(included);
    }
    if !found_any {
        return Err(Diagnostic::error(format!(
            "{} has neither `master` nor `master.d`",
            folder.display()
        ))
        .help("name the folder of the master's configuration, usually /etc/salt"));
    }
    settings.retain(|_, value| !value.is_null());
    Ok(settings)
}

fn read(file: &Path) -> Result<Map, Diagnostic> {
    let DataFile { value, outline } = config::load(file)?.1;
    match value {
        Value::Map(settings) => Ok(settings),
        Value::Null => Ok(Map::new()),
        other => {
            Err(Diagnostic::error(format!("this is {}, not a mapping of settings", other.kind()))
                .at(outline.locate(&[])))
        }
    }
}

fn join(base: &mut Map, over: Map) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Map(old)), Value::Map(new)) => join(old, new),
            (Some(Value::List(old)), Value::List(mut new)) => {
                new.retain(|item| !old.contains(item));
                old.extend(new);
            }
            (_, value) => base.set(key, value),
        }
    }
}

impl Migration {
    fn carry(&mut self, mut salt: Map, folder: &Path) -> Map {
        let mut carried = Map::new();
        // Salt serves gitfs only if it is asked to.
        let backends =
            salt.field("fileserver_backend").and_then(|it| Vec::<String>::from_argument(it).ok());
        let backends = backends.unwrap_or_else(|| vec!["roots".into()]);
        if !backends.iter().any(|it| it.starts_with("git")) && salt.take("gitfs_remotes").is_some()
        {
            self.left.push(
                "gitfs_remotes: Salt does not use them, as `fileserver_backend` lacks gitfs".into(),
            );
        }
        for (setting, usual) in [("file_roots", "salt"), ("pillar_roots", "pillar")] {
            let roots = match salt.take(setting) {
                Some(Value::Map(roots)) => self.existing(setting, roots, folder),
                Some(other) => other,
                None => {
                    let usual = [format!("/srv/{usual}"), format!("/srv/spm/{usual}")];
                    let usual =
                        Value::from_iter(usual.into_iter().filter(|it| Path::new(it).is_dir()));
                    Map::new().with("base", usual).into()
                }
            };
            carried.set(setting, roots);
        }
        let mut opts = Map::new();
        for (key, value) in salt {
            let name = key.to_string();
            let driver = value.as_map().and_then(|it| it.field("driver")?.as_str());
            if name == "vault" {
                carried.set(key, self.vault(value));
            } else if matches!(driver, Some("env" | "vault")) {
                opts.set(key, value);
            } else if name != "opts" && Master::setting_names().any(|it| it == name) {
                carried.set(key, value);
            } else if OF_DAEMONS.split(' ').any(|pattern| wildcard::matches(pattern, &name)) {
                self.unneeded.push(name);
            } else {
                self.left.push(format!("{name}: {}", reason(&name, driver)));
            }
        }
        if opts.is_empty() { carried } else { carried.with("opts", opts) }
    }

    /// Salt passes over a root that does not exist, and we refuse it.
    fn existing(&mut self, setting: &str, mut roots: Map, folder: &Path) -> Value {
        for listed in roots.values_mut() {
            let Ok(paths) = Vec::<PathBuf>::from_argument(listed) else { continue };
            let mut kept = Vec::new();
            for path in paths.iter().map(|path| folder.join(path).display().to_string()) {
                match Path::new(&path).is_dir()
                    || path.contains(['*', '?', '['])
                    || path.contains("__env__")
                {
                    true => kept.push(path),
                    false => self.left.push(format!("{setting}: {path} does not exist")),
                }
            }
            *listed = kept.into();
        }
        roots.into()
    }

    /// The project is meant for version control, so it gets no credentials.
    fn vault(&mut self, vault: Value) -> Value {
        let Value::Map(mut vault) = vault else { return vault };
        vault.retain(|key, _| key.as_str().is_some_and(|key| OF_VAULT.contains(&key)));
        if let Some(Value::Map(auth)) = vault.field_mut("auth") {
            for (key, variable) in CREDENTIALS {
                if auth.field(key).is_some_and(|it| !it.to_string().starts_with("sdb://")) {
                    auth.take(key);
                    self.left
                        .push(format!("vault: its {key} was not copied; give it in {variable}"));
                }
            }
        }
        vault.into()
    }
}

fn reason(setting: &str, driver: Option<&str>) -> String {
    let is_any =
        |patterns: &str| patterns.split(' ').any(|pattern| wildcard::matches(pattern, setting));
    match driver {
        Some(driver) => format!("there is no sdb driver `{driver}`, only env and vault"),
        None if is_any(
            "reactor* schedule engines* event_return* *_job_cache syndic* order_masters",
        ) =>
        {
            "no daemon runs here; start saltmarsh from a timer or from CI".into()
        }
        None if is_any("external_auth publisher_acl* peer* rest_* netapi_*") => {
            "who may do what is decided by the hosts' SSH logins".into()
        }
        None if is_any(
            "git*_user git*_password git*_*key git*_passphrase git*_ssl_verify git*_insecure_auth",
        ) =>
        {
            "git logs in with its own settings and credential helpers".into()
        }
        None if is_any("roster_defaults ssh_*") => {
            "put it in the roster, or in ssh's own configuration".into()
        }
        None => {
            "saltmarsh has no such setting; if your templates read it, put it under `master: opts:`"
                .into()
        }
    }
}
