//! Where a file comes from: the file roots, a web server, another host, or the host itself.

use std::path::Path;

use saltmarsh_host_modules::Result;
use saltmarsh_model::arguments::{FromArgument, Mark, expected};
use saltmarsh_model::{Failure, Map, Value, url};

use super::Templating;
use crate::editing::BOM;
use crate::{Controller, Template};

/// One place to look. In a list it may be written `{url: hash}`.
#[derive(Clone, Debug)]
pub struct Source {
    /// Without the credentials that a download may have, so that messages can show it.
    pub url: String,
    /// As it was written.
    pub address: String,
    pub(super) hash: Option<String>,
}

impl FromArgument for Source {
    const MARK: Option<Mark> = Some(Mark::Url);

    fn kind() -> String {
        "URL or path".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        match (value, value.as_map().and_then(|map| map.first().filter(|_| map.len() == 1))) {
            (Value::String(url), _) => Ok(Self::new(url)),
            (_, Some((url, hash))) => {
                Ok(Self { hash: Some(hash.to_string()), ..Self::new(&url.to_string()) })
            }
            _ => Err(expected("a URL or a path", value)),
        }
    }
}

impl Source {
    pub fn new(address: &str) -> Self {
        Self { url: url::without_secrets(address), address: address.to_owned(), hash: None }
    }

    pub fn is_web(&self) -> bool {
        url::is_web(&self.url)
    }

    /// The path on the host, or `None` for what the controller provides.
    pub fn host_path(&self) -> Result<Option<&Path>> {
        match self.url.split_once("://") {
            Some(("salt" | "host" | "http" | "https", _)) => Ok(None),
            Some(("file", path)) => Ok(Some(Path::new(path))),
            Some((scheme, _)) if !self.url.starts_with('/') => Err(Failure::new(format!(
                "{scheme}:// sources are not supported; use salt://, https://, host:// or a path on the host"
            ))),
            _ => Ok(Some(Path::new(&self.url))),
        }
    }

    pub fn file_name(&self) -> &str {
        let without_query = self.url.split('?').next().unwrap_or_default();
        without_query.rsplit('/').next().unwrap_or_default()
    }

    pub fn read(&self, controller: &dyn Controller) -> Result<Option<Vec<u8>>> {
        match self.host_path()? {
            Some(path) => controller.read_host_file(path),
            None => controller.file(&self.address)?.map(|blob| controller.read(blob)).transpose(),
        }
    }

    /// The source, rendered if it is a template.
    pub fn read_rendered(
        &self,
        templating: &Templating,
        variables: &Map,
        controller: &dyn Controller,
    ) -> Result<Option<Vec<u8>>> {
        if !templating.is_on() {
            return self.read(controller);
        }
        let variables = variables.clone().with("source", &self.url);
        let render = |template: Template<'_>| templating.render(template, variables, controller);
        let rendered = match self.host_path()? {
            None if self.url.starts_with("salt://") => {
                controller.file(&self.url)?.map(|_| render(Template::File(&self.url)))
            }
            _ => self.read(controller)?.map(|bytes| {
                let not_text = |_| Failure::new(format!("the template {} is not UTF-8", self.url));
                render(Template::Text(std::str::from_utf8(&bytes).map_err(not_text)?))
            }),
        };
        // The kernel would not find a script's interpreter behind a byte order mark.
        let runnable = |text: String| match text.strip_prefix(BOM) {
            Some(script) if script.starts_with("#!") => script.into(),
            _ => text.into_bytes(),
        };
        Ok(rendered.transpose()?.map(runnable))
    }

    /// The permission bits of a `salt://` file.
    pub fn mode(&self, controller: &dyn Controller) -> Result<Option<u32>> {
        if self.url.starts_with("host://") {
            return Err(Failure::new("the mode of a host:// source cannot be kept; give `mode`"));
        }
        let Some(folder) =
            self.url.rfind('/').filter(|_| !self.is_web()).and_then(|at| self.url.get(..=at))
        else {
            return Ok(None);
        };
        let tree = controller.tree(folder)?.unwrap_or_default();
        Ok(tree.iter().find(|entry| entry.path == self.file_name()).map(|entry| entry.mode))
    }
}
