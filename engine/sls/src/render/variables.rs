//! The variables that Salt gives a template, besides `salt`, `pillar`, `grains` and `opts`.

use saltmarsh_model::{Chunk, Diagnostic, Excerpt, Location, Map, Value};

use crate::files::{Source, path};
use crate::jinja::Variables;
use crate::{Scope, Site};

/// The file name of a template that is in no file.
pub const INLINE: &str = "<template>";

pub fn for_sls(source: &Source, sls: &str, environment: &str, extra: &Map) -> Variables {
    let folder = path::folder_of(&source.path);
    let mut variables = for_path(&source.path)
        .with("tplpath", &*source.file)
        .with("saltenv", environment)
        .with("sls", sls)
        .with("slspath", folder)
        .with("sls_path", folder.replace('/', "_"))
        .with("slsdotpath", folder.replace('/', "."))
        .with("slscolonpath", folder.replace('/', ":"));
    variables.extend(extra.clone());
    Variables::new(variables)
}

/// Those that change when a file is imported without context.
pub fn for_path(path: &str) -> Map {
    let folder = path::folder_of(path);
    Map::new()
        .with("tpldir", if folder.is_empty() { "." } else { folder })
        .with("tplfile", path)
        .with("tpldot", folder.replace('/', "."))
}

/// For a template that the state `chunk` renders, from `url` if it has one.
pub fn for_file(chunk: &Chunk, url: Option<&str>, environment: &str, context: &Map) -> Variables {
    let path = url.and_then(|url| Some(path::from_url(url).ok()?.0));
    let mut variables = path.as_deref().map(for_path).unwrap_or_default();
    for key in ["user", "group", "mode", "attrs"] {
        variables.set(key, chunk.arguments.field(key).cloned());
    }
    if let Some(mode @ (Value::Int(_) | Value::String(_))) = variables.field_mut("mode") {
        *mode = format!("{:0>4}", mode.to_string()).into();
    }
    let mut variables = variables
        .with("name", &chunk.name)
        .with("source", url)
        .with("saltenv", environment)
        .with("__env__", environment)
        .with("__sls__", &*chunk.sls)
        .with("__id__", &chunk.id);
    variables.extend(context.clone());
    Variables::new(variables)
}

/// The options of a masterless minion that formulas look at. Pillar also sees the site's own.
pub fn opts(scope: &Scope, site: &Site, is_pillar: bool) -> Map {
    let own = if is_pillar { site.opts().clone() } else { Map::new() };
    own.with("id", &scope.facts.id)
        .with("test", scope.test)
        .with("saltenv", site.saltenv.clone())
        .with("pillarenv", site.chosen_pillarenv())
        .with("file_client", "local")
        .with("renderer", super::DEFAULT_PIPELINE)
        .with("__cli", "salt-call")
        .with("__role", "minion")
        .with("cachedir", "/var/cache/salt/minion")
        .with("config_dir", "/etc/salt")
        .with("hash_type", "sha256")
}

/// Moves a fault in inline `text` to the place that the text was written, and shows the text.
pub fn relocate_inline(mut error: Diagnostic, written_at: &Location, text: &str) -> Diagnostic {
    for label in error.labels.iter_mut().filter(|label| &*label.location.file == INLINE) {
        let Location { line, column, .. } =
            std::mem::replace(&mut label.location, written_at.clone());
        label.length = 0;
        if let Some(text) = text.lines().nth(line.saturating_sub(1) as usize) {
            let excerpt = Excerpt { first_line: line, text: text.to_owned(), line, column };
            error.rendered.get_or_insert(Box::new(excerpt));
        }
    }
    error
}
