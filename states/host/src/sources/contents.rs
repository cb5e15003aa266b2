//! A file's contents, given in the state or in pillar or grains.

use saltmarsh_host_modules::Result;
use saltmarsh_model::{Failure, Map, Value, arguments};

use super::Encoding;
use super::Templating;
use crate::{Controller, Template};

arguments! {
    pub struct InlineContents {
        /// The text of the file, or a list of its lines.
        contents: Option<Value>,
        /// The pillar key that holds the contents, or several to join.
        contents_pillar: Vec<String>,
        /// The grain that holds the contents, or several to join.
        contents_grains: Vec<String>,
        /// What separates the levels of those keys.
        contents_delimiter: String = ":".into(),
        /// Whether such contents end with a newline.
        contents_newline: bool = true,
        /// If false, empty contents are an error.
        allow_empty: bool = true,
    }
}

impl InlineContents {
    pub fn given(&self) -> [(&'static str, bool); 3] {
        [
            ("contents", self.contents.is_some()),
            ("contents_pillar", !self.contents_pillar.is_empty()),
            ("contents_grains", !self.contents_grains.is_empty()),
        ]
    }

    pub fn bytes(
        &self,
        templating: &Templating,
        encoding: Option<Encoding>,
        controller: &dyn Controller,
    ) -> Result<Option<Vec<u8>>> {
        let Some(value) = self.value(controller)? else { return Ok(None) };
        if !self.allow_empty && !value.is_truthy() {
            return Err(Failure::new("the contents are empty, and `allow_empty` is false"));
        }
        let parts = match value {
            Value::Bytes(bytes) => return Ok(Some(bytes)),
            Value::List(items) => items.iter().map(Value::to_string).collect(),
            other => vec![other.to_string()],
        };
        let lines = parts.iter().flat_map(|part| part.lines());
        let mut text: String = lines.flat_map(|line| [line, "\n"]).collect();
        if !self.contents_newline {
            text.truncate(text.trim_end_matches('\n').len());
        }
        if templating.is_on() {
            text = templating.render(Template::Text(&text), Map::new(), controller)?;
        }
        encoding.unwrap_or(Encoding::Utf8 { mark: false }).encode(&text).map(Some)
    }

    fn value(&self, controller: &dyn Controller) -> Result<Option<Value>> {
        let (store, keys) = match &self.contents_pillar[..] {
            [] => ("grains", &self.contents_grains[..]),
            keys => ("pillar", keys),
        };
        let find = |key: &String| {
            look_up(store, key, &self.contents_delimiter, controller)?
                .ok_or_else(|| Failure::new(format!("there is no `{key}` in {store}")))
        };
        Ok(match keys {
            [] => self.contents.clone(),
            [key] => Some(find(key)?).filter(|value| !value.is_null()),
            _ => {
                let parts = keys.iter().map(|key| Ok(find(key)?.to_string()));
                Some(parts.collect::<Result<Vec<_>>>()?.join("\n").into())
            }
        })
    }
}

/// The value of `key` in `store`, which is `pillar` or `grains`.
pub fn look_up(
    store: &str,
    key: &str,
    delimiter: &str,
    controller: &dyn Controller,
) -> Result<Option<Value>> {
    let absent = Value::from("\0no such key");
    let keywords = Map::new().with("delimiter", delimiter);
    let value =
        controller.call(&format!("{store}.get"), vec![key.into(), absent.clone()], keywords)?;
    Ok(Some(value).filter(|value| *value != absent))
}
