//! The execution functions that change the host. Most are a state function by another name.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{FileAction, Kind, LastLink};
use saltmarsh_host_modules::functions::{self, Call};
use saltmarsh_host_modules::packages::PackageAction;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::services::{Operation, ServiceAction};
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::Arguments;
use saltmarsh_model::execution::{self, Declaration};
use saltmarsh_model::{Failure, Map, arguments};

use super::mine;
use crate::changes::shown;
use crate::editing::holds_anything;
use crate::service::UnitName;
use crate::{Controller, Diff, Function, find, loader};

/// How a function does its work.
#[derive(Clone, Copy)]
enum Method {
    /// A state function, and the parameters in order. One that the state calls otherwise is
    /// written `parameter=argument`.
    State(&'static str, &'static [&'static str], Adapt),
    Service(Operation),
    /// An action that takes no arguments.
    Fixed(fn() -> Action),
    /// A program, and the one parameter that it is given.
    Program(&'static str, &'static str),
    /// It refreshes something of which we keep no copy. These parameters change nothing.
    Needless(&'static [&'static str]),
    Mine(),
}

/// How a function differs from the state that does its work.
#[derive(Clone, Copy, PartialEq)]
pub enum Adapt {
    Nothing,
    /// It replaces its target, but unlike the state never a folder that is in a file's way.
    Replace,
    /// As `Replace`, but a folder that is in use is moved into.
    Move,
    MakeParents,
    /// It sets this flag of the state.
    Setting(&'static str),
    /// With `pkgs` it needs no name.
    Packages,
}

/// One list gives the runner its table, and the controller the docs.
macro_rules! functions {
    ($($(#[doc = $doc:literal])+ $name:literal => $method:ident $details:tt;)+) => {
        const METHODS: &[(&str, Method)] = &[$(($name, Method::$method $details)),+];

        /// The functions that change the host, which only `module.run` can call.
        pub fn changing_declarations() -> Vec<Declaration> {
            let docs = [$(concat!($($doc),+).trim_start()),+];
            let declare = |(&(name, method), doc): (&(&'static str, Method), _)| {
                Declaration::new(name, method.signature(), doc, execution::Kind::ChangesHost)
            };
            METHODS.iter().zip(docs).map(declare).collect()
        }
    };
}

functions! {
    /// Appends the lines that a file lacks.
    "file.append" => State("file.append", &["path=name", "*args=text"], Adapt::Nothing);
    /// Copies a file or a folder, over what is there.
    "file.copy" => State("file.copy", &["src=source", "dst=name"], Adapt::Replace);
    /// Makes a folder and its parents.
    "file.mkdir" =>
        State("file.directory", &["dir_path=name", "user", "group", "mode"], Adapt::MakeParents);
    /// Moves a file or a folder. What is moved to a folder that is not empty goes inside it.
    "file.move" => State("file.rename", &["src=source", "dst=name"], Adapt::Move);
    /// Removes a file, or a folder with all in it.
    "file.remove" => State("file.absent", &["path=name"], Adapt::Nothing);
    /// Renames a file or a folder, over what is there.
    "file.rename" => State("file.rename", &["src=source", "dst=name"], Adapt::Replace);
    /// Replaces the matches of a regular expression in a file.
    "file.replace" =>
        State("file.replace", &["path=name", "pattern", "repl", "count", "flags"], Adapt::Nothing);
    /// Makes a symbolic link.
    "file.symlink" => State("file.symlink", &["src=target", "path=name", "force"], Adapt::Nothing);
    /// Creates a file, or sets its times.
    "file.touch" => State("file.touch", &["name", "atime", "mtime"], Adapt::Nothing);
    /// Writes lines to a file, in place of what it holds.
    "file.write" => State("file.managed", &["path=name", "*args=contents"], Adapt::Nothing);
    /// Adds a value to a list in a grain.
    "grains.append" => State("grains.list_present", &["key=name", "val=value"], Adapt::Nothing);
    /// Removes a grain.
    "grains.delkey" => State("grains.absent", &["key=name", "force"], Adapt::Setting("destructive"));
    /// Removes a value from a list in a grain.
    "grains.remove" => State("grains.list_absent", &["key=name", "val=value"], Adapt::Nothing);
    /// Sets a grain.
    "grains.set" => State("grains.present", &["key=name", "val=value", "force"], Adapt::Nothing);
    /// Sets a grain, whatever it was.
    "grains.setval" => State("grains.present", &["key=name", "val=value"], Adapt::Setting("force"));
    /// Adds a name to an address in /etc/hosts.
    "hosts.add_host" => State("host.present", &["ip", "alias=name"], Adapt::Nothing);
    /// Gives an address in /etc/hosts just these names.
    "hosts.set_host" => State("host.only", &["ip=name", "alias=hostnames"], Adapt::Nothing);
    /// Loads a kernel module.
    "kmod.load" => State("kmod.present", &["mod=name", "persist"], Adapt::Nothing);
    /// Offers a function's result to `mine.get`. The host keeps it.
    "mine.send" => Mine();
    /// Does nothing: `mine.get` asks the hosts each time.
    "mine.update" => Needless(&["clear"]);
    /// Stops using a swap area.
    "mount.swapoff" => Program("swapoff", "name");
    /// Holds packages at their versions.
    "pkg.hold" => State("pkg.held", &["name", "pkgs"], Adapt::Packages);
    /// Releases held packages.
    "pkg.unhold" => State("pkg.unheld", &["name", "pkgs"], Adapt::Packages);
    /// Does nothing: each run makes its pillar anew. Within a run, `reload_pillar` does.
    "saltutil.refresh_pillar" => Needless(&["wait", "timeout"]);
    /// Does nothing: each run takes the tree's Python as it is.
    "saltutil.sync_all" => Needless(&["saltenv", "refresh"]);
    /// As `saltutil.sync_all`.
    "saltutil.sync_grains" => Needless(&["saltenv", "refresh"]);
    /// As `saltutil.sync_all`.
    "saltutil.sync_modules" => Needless(&["saltenv", "refresh"]);
    /// As `saltutil.sync_all`.
    "saltutil.sync_states" => Needless(&["saltenv", "refresh"]);
    /// Lets a public key log in as a user.
    "ssh.set_auth_key" => State("ssh_auth.present", &["user", "key=name", "enc", "comment", "options", "config"], Adapt::Nothing);
    /// Waits for some seconds.
    "test.sleep" => Program("sleep", "length");
    /// Installs a package, or those in `pkgs`.
    "pkg.install" => State("pkg.installed", &["name", "refresh", "fromrepo"], Adapt::Packages);
    /// Removes packages with their configuration.
    "pkg.purge" => State("pkg.purged", &["name", "pkgs"], Adapt::Packages);
    /// Removes packages.
    "pkg.remove" => State("pkg.removed", &["name", "pkgs"], Adapt::Packages);
    /// Masks a service.
    "service.mask" => State("service.masked", &["name", "runtime"], Adapt::Nothing);
    /// Unmasks a service.
    "service.unmask" => State("service.unmasked", &["name", "runtime"], Adapt::Nothing);
    /// Sets a kernel parameter, now and at boot.
    "sysctl.persist" => State("sysctl.present", &["name", "value", "config"], Adapt::Nothing);
    /// Sets the time zone.
    "timezone.set_zone" => State("timezone.system", &["timezone=name"], Adapt::Nothing);
    /// Keeps a service from starting at boot.
    "service.disable" => Service(Operation::Disable);
    /// Has a service start at boot.
    "service.enable" => Service(Operation::Enable);
    /// Reloads a service, or restarts it if it cannot reload.
    "service.force_reload" => Service(Operation::ReloadOrRestart);
    /// Reloads a service.
    "service.reload" => Service(Operation::Reload);
    /// Restarts a service.
    "service.restart" => Service(Operation::Restart);
    /// Starts a service.
    "service.start" => Service(Operation::Start);
    /// Stops a service.
    "service.stop" => Service(Operation::Stop);
    /// Has systemd read its unit files again.
    "service.systemctl_reload" =>
        Fixed(|| Action::Run(Command::system("systemctl").arg("daemon-reload")));
    /// Fetches the package lists.
    "pkg.refresh_db" => Fixed(|| Action::Package(PackageAction::Refresh));
}

impl Method {
    fn signature(self) -> String {
        let (state, parameters) = match self {
            Self::State(state, parameters, _) => (state, parameters),
            Self::Service(_) => return "name, no_block?".into(),
            Self::Fixed(_) => return String::new(),
            Self::Program(_, parameter) => return parameter.into(),
            Self::Needless(parameters) => return format!("{}?", parameters.join("?, ")),
            Self::Mine() => return "name, *args, mine_function?".into(),
        };
        let of_state = find(state).map(|state| (state.parameters)()).unwrap_or_default();
        let show = |(at, (parameter, argument)): (usize, (&str, &str))| {
            let is_required = at == 0
                || parameter != argument
                || of_state.iter().any(|it| it.name == argument && it.required);
            format!("{parameter}{}", if is_required { "" } else { "?" })
        };
        renamings(parameters).enumerate().map(show).collect::<Vec<_>>().join(", ")
    }
}

/// Each parameter, with the state's name for it.
fn renamings(parameters: &[&'static str]) -> impl Iterator<Item = (&'static str, &'static str)> {
    parameters.iter().map(|it| it.split_once('=').unwrap_or((it, it)))
}

/// How a call is carried out.
pub enum Work {
    Action(Box<Action>),
    /// The state is named, so that the runner needs only its loader.
    State(&'static str, Map, Adapt),
    Send(Box<mine::Send>),
    Nothing,
}

arguments! {
    struct Service {
        name: UnitName,
        no_block: bool = false,
    }
}

impl Work {
    pub fn of(call: &Call) -> Result<Self> {
        let bind = |positions: &[&str]| functions::bind(positions, &call.arguments, &call.keywords);
        let bind_only = |positions: &[&str]| {
            let given = bind(positions)?;
            match given.keys().map(ToString::to_string).find(|it| !positions.contains(&&**it)) {
                Some(name) => Err(Failure::new(format!("argument `{name}` is not supported"))),
                None => Ok(given),
            }
        };
        let method = METHODS.iter().find(|(name, _)| *name == call.function);
        let action = match method.map(|(_, method)| *method) {
            Some(Method::State(state, parameters, adapt)) => {
                return Ok(Self::State(state, state_arguments(call, parameters, adapt)?, adapt));
            }
            Some(Method::Service(operation)) => {
                let Service { name: UnitName(name), no_block } =
                    Service::parse(&bind(&["name", "no_block"])?)?;
                Action::Service(ServiceAction { name, operation, no_block })
            }
            Some(Method::Fixed(action)) => bind_only(&[]).map(|_| action())?,
            Some(Method::Program(program, parameter)) => {
                let value = bind_only(&[parameter])?.take(parameter);
                let value = value
                    .ok_or_else(|| Failure::new(format!("argument `{parameter}` is required")))?;
                Action::Run(Command::system(program).arg("--").arg(value.to_string()))
            }
            Some(Method::Needless(parameters)) => {
                return bind_only(parameters).map(|_| Self::Nothing);
            }
            Some(Method::Mine()) => return Ok(Self::Send(mine::Send::of(call)?.into())),
            None if functions::exists(&call.function) => Action::Call(call.clone()),
            None => return Err(Failure::new("there is no such execution function")),
        };
        Ok(Self::Action(action.into()))
    }

    pub fn validate(&self) -> Result<()> {
        let Self::State(state, arguments, _) = self else { return Ok(()) };
        Ok((state_function(state)?.validate)(arguments)?)
    }

    pub fn supply(&self, controller: &dyn Controller) -> Result<Vec<u8>> {
        match self {
            Self::State(state, arguments, _) => {
                (state_function(state)?.supply)(arguments, controller)
            }
            Self::Send(send) => send.supply(controller),
            Self::Action(_) | Self::Nothing => Ok(Vec::new()),
        }
    }

    /// `supplied` is for the state function, if one does the work.
    pub fn plan(self, supplied: &[u8], host: &Observer<'_>) -> Result<Diff> {
        let (state, mut arguments, adapt) = match self {
            Self::State(state, arguments, adapt) => (state, arguments, adapt),
            Self::Send(send) => return send.plan(supplied, host),
            Self::Nothing => return Ok(Diff::default()),
            Self::Action(action) => {
                let destructive = matches!(
                    *action,
                    Action::Service(ServiceAction { operation: Operation::Stop, .. })
                );
                return Ok(Diff { destructive, actions: vec![*action], ..Diff::default() });
            }
        };
        if adapt == Adapt::Move {
            aim_into_folder(&mut arguments, host)?;
        }
        let diff = (loader(state).load)(&arguments, supplied)?.plan(host)?;
        if matches!(adapt, Adapt::Replace | Adapt::Move)
            && !is_folder(&path(&arguments, "source"), host)?
        {
            spare_folders(&diff, host)?;
        }
        Ok(diff)
    }
}

fn state_function(name: &str) -> Result<&'static Function> {
    find(name).ok_or_else(|| Failure::new(format!("there is no `{name}`")))
}

fn state_arguments(call: &Call, parameters: &[&'static str], adapt: Adapt) -> Result<Map> {
    let positions = Vec::from_iter(renamings(parameters).map(|(parameter, _)| parameter));
    let mut arguments = functions::bind(&positions, &call.arguments, &call.keywords)?;
    for (parameter, argument) in renamings(parameters) {
        if let Some(value) = arguments.take(parameter.trim_start_matches('*')) {
            arguments.set(argument, value);
        }
    }
    match adapt {
        Adapt::Replace | Adapt::Move => arguments.set("force", true),
        Adapt::Setting(flag) => arguments.set(flag, true),
        Adapt::MakeParents => arguments.set("makedirs", true),
        Adapt::Packages if arguments.field("pkgs").is_some() => arguments.set("name", ""),
        Adapt::Packages | Adapt::Nothing => {}
    }
    Ok(arguments)
}

/// As with `mv`, what is moved to a folder that is in use goes inside it.
fn aim_into_folder(arguments: &mut Map, host: &Observer<'_>) -> Result<()> {
    let (source, target) = (path(arguments, "source"), path(arguments, "name"));
    if let Some(name) = source.file_name()
        && is_full_folder(&target, host)?
    {
        arguments.set("name", shown(&target.join(name)));
    }
    Ok(())
}

fn path(arguments: &Map, name: &str) -> PathBuf {
    arguments.field(name).map(ToString::to_string).unwrap_or_default().into()
}

fn is_folder(path: &Path, host: &Observer<'_>) -> Result<bool> {
    Ok(host.entry(path, LastLink::Keep)?.is_some_and(|it| it.kind == Kind::Folder))
}

fn is_full_folder(path: &Path, host: &Observer<'_>) -> Result<bool> {
    Ok(is_folder(path, host)? && holds_anything(&host.locate(path, LastLink::Keep)?.path, host)?)
}

fn spare_folders(diff: &Diff, host: &Observer<'_>) -> Result<()> {
    for action in &diff.actions {
        if let Action::File(FileAction::Remove { path }) = action
            && is_full_folder(path, host)?
        {
            let path = path.display();
            return Err(Failure::new(format!(
                "will not replace {path}: it is a folder that is not empty"
            )));
        }
    }
    Ok(())
}
