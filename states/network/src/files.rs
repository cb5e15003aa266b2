//! Files that states in the controller write on their host.

use std::path::Path;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, Map, Value, arguments};
use saltmarsh_network_modules::{FileWrite, HostState, RemoteAction, RemoteObserver, Result, host};

arguments! {
    pub struct Placement {
        /// The file's owner.
        user: Option<Value>,
        /// The file's group.
        group: Option<Value>,
        /// The file's permissions.
        mode: Option<Value>,
        /// Creates the folders above the file.
        makedirs: bool = false,
        /// The mode of those folders.
        dir_mode: Option<Value>,
        /// `minion` keeps the old contents in /var/lib/saltmarsh/file_backup on the host.
        backup: Option<Value>,
    }
}

impl Placement {
    /// With this mode, and the folders that it needs.
    pub fn with_mode(mode: &str) -> Self {
        Self {
            user: None,
            group: None,
            mode: Some(mode.into()),
            makedirs: true,
            dir_mode: None,
            backup: None,
        }
    }

    pub fn or_mode(&self, mode: &str) -> Self {
        Self { mode: self.mode.clone().or_else(|| Some(mode.into())), ..self.clone() }
    }

    fn arguments(&self) -> Map {
        // Left out unless it is given, as released plans hold a hash of these.
        Map::from_iter(self.backup.clone().map(|it| (Value::from("backup"), it)))
            .with("user", self.user.clone())
            .with("group", self.group.clone())
            .with("mode", self.mode.clone())
            .with("makedirs", self.makedirs)
            .with("dir_mode", self.dir_mode.clone())
    }

    /// What writing `contents` would change. Without them, what is amiss with the owner and mode.
    pub async fn drift(
        &self,
        host: &dyn RemoteObserver,
        path: &Path,
        contents: Option<&str>,
    ) -> Result<Map> {
        let contents = contents.map(|text| Value::Bytes(text.into()));
        let arguments = self
            .arguments()
            .with("name", host::shown(path))
            .with("create", contents.is_some())
            .with("contents", contents);
        Ok(host.forecast("file.managed", arguments).await?.changes)
    }

    /// Fails before contents are generated that would have nowhere to go.
    pub async fn require_folder(&self, host: &dyn RemoteObserver, path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        if self.makedirs
            || host::ask_about(host, "file.directory_exists", folder).await?.is_truthy()
        {
            return Ok(());
        }
        Err(Failure::missing(format!("{} does not exist; set `makedirs: true`", folder.display())))
    }

    pub fn write(&self, path: &Path, contents: Vec<u8>) -> RemoteAction {
        let (path, placement) = (path.to_owned(), self.arguments());
        RemoteAction::Write(FileWrite { path, placement, origin: None, contents: Some(contents) })
    }

    /// For contents that only a real run can know. `origin` says where they come from.
    pub fn write_generated(&self, path: &Path, origin: &str) -> RemoteAction {
        let (path, placement, origin) = (path.to_owned(), self.arguments(), Some(origin.into()));
        RemoteAction::Write(FileWrite { path, placement, origin, contents: None })
    }

    /// Sets only the owner and mode, if `drift` has found them amiss.
    pub fn mend(&self, path: &Path, drift: &Map) -> Vec<RemoteAction> {
        let arguments = self.arguments().with("name", host::shown(path)).with("create", false);
        (!drift.is_empty())
            .then(|| HostState::new("file.managed", arguments).into())
            .into_iter()
            .collect()
    }
}

pub fn require_absolute(argument: &str, path: &Path) -> std::result::Result<(), ArgumentError> {
    let refusal = || ArgumentError::new(argument, format!("`{argument}` must be an absolute path"));
    path.is_absolute().then_some(()).ok_or_else(refusal)
}
