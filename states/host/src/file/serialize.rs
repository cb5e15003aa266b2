use std::path::PathBuf;

use saltmarsh_host_modules::files::{Contents, LastLink};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Blob, Failure, Map, Value, arguments};

use super::WrittenFile;
use crate::arguments::{Mode, Validation, at_most_one, choice, ensure};
use crate::editing::{BOM, Backup, Showing, Update, WholeFile};
use crate::sources::look_up;
use crate::{Controller, Diff, Format, State};

arguments! {
    /// Writes data to a file as YAML or JSON.
    ///
    /// ```yaml
    /// /etc/docker/daemon.json:
    ///   file.serialize:
    ///     - serializer: json
    ///     - dataset: {log-driver: journald}
    ///     - merge_if_exists: true
    ///     - makedirs: true
    /// ```
    pub struct Serialize {
        /// The file's absolute path.
        name: PathBuf,
        /// The data.
        dataset: Option<Value>,
        /// The pillar key that holds the data.
        dataset_pillar: Option<String>,
        /// The format.
        serializer | formatter: Serializer = Serializer::Yaml,
        /// Options for the format, such as `indent`.
        serializer_opts: Vec<Map>,
        /// Merges the data into what the file holds, mapping by mapping. Other values keep their
        /// meaning, but comments and the layout are lost.
        merge_if_exists: bool = false,
        /// The permissions.
        mode: Option<Mode>,
        file: WholeFile,
    }
}

choice! { Serializer { Yaml = "yaml", Json = "json", Toml = "toml" } }

impl Serialize {
    fn data(&self, controller: &dyn Controller) -> Result<Value> {
        let Some(key) = &self.dataset_pillar else { return Ok(self.dataset.clone().into()) };
        look_up("pillar", key, ":", controller)?
            .ok_or_else(|| Failure::new(format!("there is no `{key}` in pillar")))
    }

    fn showing(&self) -> Showing {
        if self.dataset_pillar.is_some() { Showing::FROM_PILLAR } else { Showing::All }
    }

    pub(super) fn written(&self, held: Option<Blob>) -> Vec<WrittenFile> {
        let on_host = Vec::from_iter(held.is_none().then(|| self.name.clone()));
        vec![WrittenFile { path: self.name.clone(), on_host, held }]
    }

    /// The text to write, or `None` if the file has the data already.
    fn text(&self, controller: &dyn Controller) -> Result<Option<String>> {
        let data = self.data(controller)?;
        let options = self.serializer_opts.iter().flat_map(Map::clone).collect();
        let old = if self.merge_if_exists { controller.read_host_file(&self.name)? } else { None };
        let unreadable = |cause: &dyn std::fmt::Display| {
            Failure::new(format!("cannot merge into {}: {cause}", self.name.display()))
        };
        let old = String::from_utf8(old.unwrap_or_default()).map_err(|error| unreadable(&error))?;
        let old = Some(old.trim_start_matches(BOM)).filter(|old| !old.trim().is_empty());
        let in_format = |format| match old {
            None => controller.serialize(format, &data, &options).map(Some),
            Some(old) => controller.merge(format, old, &data, &options),
        };
        let text = match self.serializer {
            Serializer::Yaml => in_format(Format::Yaml),
            Serializer::Json => in_format(Format::Json),
            Serializer::Toml => super::toml::merged(old, &data),
        };
        text.map_err(|error| if old.is_some() { unreadable(&error) } else { error })
    }
}

impl State for Serialize {
    const NAME: &'static str = "file.serialize";
    /// Nothing, if the file has the data already.
    type Supplied = Option<Blob>;
    type Observed = Option<(Update, Option<Backup>)>;

    fn validate(&self) -> Validation {
        let given = [
            ("dataset", self.dataset.is_some()),
            ("dataset_pillar", self.dataset_pillar.is_some()),
        ];
        at_most_one(&given)?;
        ensure(
            given.iter().any(|(_, given)| *given),
            "dataset",
            "give `dataset` or `dataset_pillar`",
        )?;
        let has_options = self.serializer == Serializer::Toml && !self.serializer_opts.is_empty();
        ensure(!has_options, "serializer_opts", "toml takes no `serializer_opts`")?;
        self.file.validate()
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Option<Blob>> {
        let Some(text) = self.text(controller)? else { return Ok(None) };
        let blob =
            controller.store(format!("{}\n", text.strip_suffix('\n').unwrap_or(&text)).into());
        controller.expect(blob, Some(&self.name));
        Ok(Some(blob))
    }

    fn observe(&self, blob: &Option<Blob>, host: &Observer<'_>) -> Result<Self::Observed> {
        let target = host.locate(&self.name, LastLink::Follow)?;
        self.file.observe(target, self.showing(), host, || {
            Ok((blob.map(Contents::Blob), Mode::bits(self.mode)))
        })
    }

    fn intent(&self, blob: &Option<Blob>, host: &Observer<'_>) -> Result<Map> {
        self.file.intent(*blob, self.showing(), host)
    }

    fn diff(&self, observed: Self::Observed) -> Result<Diff> {
        self.file.diff(&self.name, observed)
    }
}
