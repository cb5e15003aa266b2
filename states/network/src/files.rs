//! Files that states in the controller write on their host.

use std::path::Path;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, Map, Value, arguments};
use saltmarsh_network_modules::{Hands, Result, Vantage, host};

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
    }
}

impl Placement {
    /// With this mode, and the folders that it needs.
    pub fn with_mode(mode: &str) -> Self {
        Self { user: None, group: None, mode: Some(mode.into()), makedirs: true, dir_mode: None }
    }

    pub fn or_mode(&self, mode: &str) -> Self {
        Self { mode: self.mode.clone().or_else(|| Some(mode.into())), ..self.clone() }
    }

    fn arguments(&self, path: &Path) -> Map {
        Map::new()
            .with("name", host::shown(path))
            .with("user", self.user.clone())
            .with("group", self.group.clone())
            .with("mode", self.mode.clone())
            .with("makedirs", self.makedirs)
            .with("dir_mode", self.dir_mode.clone())
    }

    /// What writing `contents` would change. Without them, what is amiss with the owner and mode.
    pub async fn drift(
        &self,
        host: &dyn Vantage,
        path: &Path,
        contents: Option<&str>,
    ) -> Result<Map> {
        let contents = contents.map(|text| Value::Bytes(text.into()));
        let arguments =
            self.arguments(path).with("create", contents.is_some()).with("contents", contents);
        Ok(host.forecast("file.managed", arguments).await?.changes)
    }

    /// For contents that only a real run can know. In a dry run, a later state that misses the
    /// file is then "known after" this one.
    pub async fn foresee(&self, host: &dyn Vantage, path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        if !self.makedirs
            && !host::ask_about(host, "file.directory_exists", folder).await?.is_truthy()
        {
            let folder = folder.display();
            return Err(Failure::missing(format!("{folder} does not exist; set `makedirs: true`")));
        }
        host.forecast("cmd.run", Map::new().with("name", "true")).await.map(drop)
    }

    /// Without `contents`, sets only the owner and mode.
    pub async fn write(
        &self,
        host: &dyn Hands,
        path: &Path,
        contents: Option<Vec<u8>>,
    ) -> Result<()> {
        match contents {
            Some(contents) => host.write_file(self.arguments(path), contents).await.map(drop),
            None => host.perform("file.managed", self.arguments(path)).await.map(drop),
        }
    }
}

pub fn require_absolute(argument: &str, path: &Path) -> std::result::Result<(), ArgumentError> {
    let refusal = || ArgumentError::new(argument, format!("`{argument}` must be an absolute path"));
    path.is_absolute().then_some(()).ok_or_else(refusal)
}
