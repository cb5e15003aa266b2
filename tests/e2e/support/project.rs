use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

use super::{Invocation, Lab, unindent};

/// A scratch project folder, with its own home, temporary folder and saltmarsh state.
///
/// `$ROOT` in the files written to it stands for `root/`, an empty folder for states to manage.
pub struct Project {
    folder: TempDir,
}

impl Default for Project {
    fn default() -> Self {
        Self::new()
    }
}

impl Project {
    pub fn new() -> Self {
        let project = Self { folder: TempDir::with_prefix("e2e-").unwrap() };
        for folder in ["states", "pillar", "root", "home", "tmp"] {
            fs::create_dir(project.path(folder)).unwrap();
        }
        project
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn state(&self, name: &str, text: &str) -> &Self {
        self.write(&format!("states/{name}"), text)
    }

    pub fn pillar(&self, name: &str, text: &str) -> &Self {
        self.write(&format!("pillar/{name}"), text)
    }

    /// Gives every host this pillar.
    pub fn common_pillar(&self, text: &str) -> &Self {
        self.pillar("top.sls", "base: {'*': [common]}").pillar("common.sls", text)
    }

    pub fn write(&self, relative: &str, text: &str) -> &Self {
        let text = unindent(text).replace("$ROOT", self.path("root").to_str().unwrap());
        self.write_bytes(relative, text.as_bytes())
    }

    pub fn write_bytes(&self, relative: &str, bytes: &[u8]) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    pub fn write_executable(&self, relative: &str, text: &str) -> &Self {
        self.write(relative, text);
        fs::set_permissions(self.path(relative), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        match fs::read_to_string(self.path(relative)) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {relative}: {error}"),
        }
    }

    /// saltmarsh in this folder, with only these arguments.
    pub fn saltmarsh(&self, arguments: &[&str]) -> Invocation {
        Invocation::new(env!("CARGO_BIN_EXE_saltmarsh"))
            .args(arguments)
            .in_folder(self.folder.path())
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"))
            .env("SALTMARSH_STATE_DIR", self.path("records"))
    }

    /// saltmarsh with this project's states and pillar.
    pub fn with_roots(&self, arguments: &[&str]) -> Invocation {
        self.saltmarsh(arguments).args(["--states", "states", "--pillar-root", "pillar"])
    }

    /// The same under `--local`. The states must touch nothing outside `$ROOT`.
    pub fn local(&self, arguments: &[&str]) -> Invocation {
        self.with_roots(arguments).args(["--local"])
    }

    /// The same on the lab's controller. The inventory is this project's file `roster` if there
    /// is one, and otherwise the lab's.
    pub fn on(&self, lab: &Lab, arguments: &[&str]) -> Invocation {
        let own = Some(self.path("roster")).filter(|path| path.exists());
        let invocation = self.with_roots(arguments).args(["--inventory"]);
        lab.on_controller(invocation.args([own.unwrap_or_else(|| lab.path("roster"))]))
    }
}

/// Hosts that are all this machine, each with its own runner, lock and journal. They share
/// `$ROOT`, so a test can see in which order they did things.
pub fn local_hosts(hosts: &[&str]) -> Project {
    let project = Project::new();
    let line = |host: &&str| format!("{host} ansible_connection=local\n");
    project.write("roster", &format!("[all]\n{}", hosts.iter().map(line).collect::<String>()));
    project
}
