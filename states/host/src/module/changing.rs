//! The execution functions that change the host. Most are a state function by another name.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{FileAction, Kind, LastLink};
use saltmarsh_host_modules::functions::{self, Call};
use saltmarsh_host_modules::packages::PackageAction;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::services::{Operation, ServiceAction};
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::Arguments;
use saltmarsh_model::{Failure, Map, arguments};

use crate::changes::shown;
use crate::editing::holds_anything;
use crate::service::UnitName;
use crate::{Diff, Function, find};

/// An execution function, the state function that does its work, and its parameters in order.
/// One that the state calls otherwise is written `parameter=argument`.
const STATES: &[(&str, &str, &[&str])] = &[
    ("file.append", "file.append", &["path=name", "*args=text"]),
    ("file.copy", "file.copy", &["src=source", "dst=name"]),
    ("file.mkdir", "file.directory", &["dir_path=name", "user", "group", "mode"]),
    ("file.move", "file.rename", &["src=source", "dst=name"]),
    ("file.remove", "file.absent", &["path=name"]),
    ("file.rename", "file.rename", &["src=source", "dst=name"]),
    ("file.replace", "file.replace", &["path=name", "pattern", "repl", "count", "flags"]),
    ("file.symlink", "file.symlink", &["src=target", "path=name", "force"]),
    ("file.touch", "file.touch", &["name", "atime", "mtime"]),
    ("file.write", "file.managed", &["path=name", "*args=contents"]),
    ("pkg.install", "pkg.installed", &["name", "refresh", "fromrepo"]),
    ("pkg.purge", "pkg.purged", &["name", "pkgs"]),
    ("pkg.remove", "pkg.removed", &["name", "pkgs"]),
    ("service.mask", "service.masked", &["name", "runtime"]),
    ("service.unmask", "service.unmasked", &["name", "runtime"]),
    ("sysctl.persist", "sysctl.present", &["name", "value", "config"]),
    ("timezone.set_zone", "timezone.system", &["timezone=name"]),
];

const SERVICES: [(&str, Operation); 7] = [
    ("service.disable", Operation::Disable),
    ("service.enable", Operation::Enable),
    ("service.force_reload", Operation::ReloadOrRestart),
    ("service.reload", Operation::Reload),
    ("service.restart", Operation::Restart),
    ("service.start", Operation::Start),
    ("service.stop", Operation::Stop),
];

/// Their states would remove a folder that is in a file's way, which Salt's functions never do.
const REPLACING: [&str; 3] = ["file.copy", "file.move", "file.rename"];

/// How a call is carried out.
pub enum Work {
    Action(Box<Action>),
    State(&'static Function, Map),
}

arguments! {
    struct Service {
        name: UnitName,
        no_block: bool = false,
    }
}

impl Work {
    pub fn of(call: &Call) -> Result<Self> {
        let name = call.function.as_str();
        let bind = |positions: &[&str]| functions::bind(positions, &call.arguments, &call.keywords);
        if let Some((_, operation)) = SERVICES.into_iter().find(|(other, _)| *other == name) {
            let Service { name: UnitName(name), no_block } =
                Service::parse(&bind(&["name", "no_block"])?)?;
            return Ok(Self::Action(
                Action::Service(ServiceAction { name, operation, no_block }).into(),
            ));
        }
        if let Some((_, state, parameters)) = STATES.iter().find(|(other, ..)| *other == name) {
            return Self::as_state(call, state, parameters);
        }
        let action = match name {
            "service.systemctl_reload" => {
                Action::Run(Command::system("systemctl").arg("daemon-reload"))
            }
            "pkg.refresh_db" => Action::Package(PackageAction::Refresh),
            _ if functions::exists(name) => {
                return Ok(Self::Action(Action::Call(call.clone()).into()));
            }
            _ => return Err(Failure::new("there is no such execution function")),
        };
        match bind(&[])?.keys().next() {
            Some(argument) => Err(Failure::new(format!("argument `{argument}` is not supported"))),
            None => Ok(Self::Action(action.into())),
        }
    }

    /// `supplied` is for the state function, if one does the work.
    pub fn plan(self, call: &Call, supplied: &[u8], host: &Observer<'_>) -> Result<Diff> {
        let (function, mut arguments) = match self {
            Self::State(function, arguments) => (function, arguments),
            Self::Action(action) => {
                let destructive = matches!(
                    *action,
                    Action::Service(ServiceAction { operation: Operation::Stop, .. })
                );
                return Ok(Diff { destructive, actions: vec![*action], ..Diff::default() });
            }
        };
        if call.function == "file.move" {
            aim_into_folder(&mut arguments, host)?;
        }
        let diff = (function.load)(&arguments, supplied)?.plan(host)?;
        if REPLACING.contains(&call.function.as_str())
            && !is_folder(&path(&arguments, "source"), host)?
        {
            spare_folders(&diff, host)?;
        }
        Ok(diff)
    }

    fn as_state(call: &Call, state: &str, parameters: &[&str]) -> Result<Self> {
        let pairs = parameters.iter().map(|it| it.split_once('=').unwrap_or((it, it)));
        let positions = Vec::from_iter(pairs.clone().map(|(parameter, _)| parameter));
        let mut arguments = functions::bind(&positions, &call.arguments, &call.keywords)?;
        for (parameter, argument) in pairs {
            if let Some(value) = arguments.take(parameter.trim_start_matches('*')) {
                arguments.set(argument, value);
            }
        }
        match call.function.as_str() {
            name if REPLACING.contains(&name) => arguments.set("force", true),
            "file.mkdir" => arguments.set("makedirs", true),
            _ if arguments.field("pkgs").is_some() => arguments.set("name", ""),
            _ => {}
        }
        let function = find(state).ok_or_else(|| Failure::new(format!("there is no `{state}`")))?;
        (function.validate)(&arguments)?;
        Ok(Self::State(function, arguments))
    }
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
