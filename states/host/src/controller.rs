//! What a state can ask of the controller.

use std::io::Cursor;
use std::path::Path;

use saltmarsh_host_modules::Result;
use saltmarsh_host_modules::archive::{self, Choice, Member};
use saltmarsh_host_modules::extension::Extension;
use saltmarsh_host_modules::files::Algorithm;
use saltmarsh_model::{Blob, Map, Value};

/// The controller, for one state of one host.
///
/// A state is supplied before the run starts. If it turns out to need the host for that, through
/// `read_host_file` or a template's call, it is supplied again when its turn comes. So pass every
/// error on.
pub trait Controller {
    /// A `salt://` file or a download, or `None` if there is none. A download waits for the
    /// state's turn.
    fn file(&self, url: &str) -> Result<Option<Blob>>;

    /// Says that the state will check this download against a hash, so that it may follow a
    /// redirect from https to http.
    fn will_verify(&self, _url: &str) {}

    /// Everything below a `salt://` folder, parents first, or `None` if there is none.
    fn tree(&self, url: &str) -> Result<Option<Vec<TreeEntry>>>;

    /// Makes `contents` available to the host.
    fn store(&self, contents: Vec<u8>) -> Blob;

    fn read(&self, blob: Blob) -> Result<Vec<u8>>;

    /// In hex. Like `list_archive`, it streams, and is worked out once for the whole fleet.
    fn hash(&self, blob: Blob, algorithm: Algorithm) -> Result<String>;

    fn list_archive(&self, archive: Blob, strip: usize) -> Result<Vec<Member>>;

    /// The same, for some of the members.
    fn list_chosen(&self, archive: Blob, strip: usize, choice: &Choice) -> Result<Vec<Member>> {
        archive::list_chosen(Cursor::new(self.read(archive)?), strip, choice)
    }

    /// Says that the host will need `blob` unless `path` already holds it; with no path, that it
    /// may need it anyway. The runner then asks for all small files at once, not one by one.
    fn expect(&self, blob: Blob, path: Option<&Path>);

    /// Renders Jinja with the host's grains and pillar, and `context` on top.
    fn render(&self, template: Template<'_>, context: &Map) -> Result<String>;

    /// Calls a template function, such as `pillar.get`.
    fn call(&self, function: &str, arguments: Vec<Value>, keywords: Map) -> Result<Value>;

    /// As `file.serialize` writes it, with `options` for the serializer.
    fn serialize(&self, format: Format, data: &Value, options: &Map) -> Result<String>;

    fn deserialize(&self, format: Format, text: &str) -> Result<Value>;

    /// `text` with `data` merged in, mapping by mapping, or `None` if it has the data already.
    fn merge(
        &self,
        format: Format,
        text: &str,
        data: &Value,
        options: &Map,
    ) -> Result<Option<String>> {
        let old = self.deserialize(format, text)?;
        let new = merged(&old, data);
        (new != old).then(|| self.serialize(format, &new, options)).transpose()
    }

    /// The program in `_states` that provides this state's function.
    fn extension(&self) -> Option<Extension>;

    /// The names of the `file` states that this state requires or watches.
    fn required_files(&self) -> Vec<String>;

    /// The same, and the paths that those states manage besides their names.
    fn required_paths(&self) -> Result<Vec<String>> {
        Ok(self.required_files())
    }

    fn read_host_file(&self, path: &Path) -> Result<Option<Vec<u8>>>;
}

fn merged(old: &Value, new: &Value) -> Value {
    let (Value::Map(old), Value::Map(new)) = (old, new) else { return new.clone() };
    let mut result = old.clone();
    for (key, value) in new {
        result.set(key.clone(), old.get(key).map_or_else(|| value.clone(), |it| merged(it, value)));
    }
    result.into()
}

#[derive(Clone, Copy, Debug)]
pub enum Template<'a> {
    /// A `salt://` URL.
    File(&'a str),
    Text(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Clone, Debug)]
pub struct TreeEntry {
    /// Relative to the folder that was listed.
    pub path: String,
    pub is_folder: bool,
    /// Permission bits on the controller.
    pub mode: u32,
    /// Where it points, if it is a symbolic link.
    pub link: Option<String>,
}
