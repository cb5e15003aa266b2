//! Paths within the roots, and the `salt://` URLs that name them.

use saltmarsh_model::Diagnostic;

/// Resolves `.` and `..`, and refuses to go above the root.
pub fn normalize(path: &str) -> Result<String, Diagnostic> {
    let outside = || Diagnostic::error(format!("`{path}` is outside the file roots"));
    if path.starts_with('/') {
        return Err(outside().help("write it relative to a root, without the leading slash"));
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or_else(outside)?),
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}

pub fn from_url(url: &str) -> Result<String, Diagnostic> {
    let Some(rest) = url.strip_prefix("salt://") else {
        return Err(Diagnostic::error(format!("`{url}` is not a salt:// URL")));
    };
    let split = rest.split_once("?saltenv=").or_else(|| rest.split_once("?env="));
    let (path, environment) = split.unwrap_or((rest, "base"));
    check_environment(environment)?;
    normalize(path.trim_start_matches('/'))
}

pub fn check_environment(name: &str) -> Result<(), Diagnostic> {
    if name == "base" {
        return Ok(());
    }
    Err(Diagnostic::error(format!("there is no environment `{name}`: the only one is `base`"))
        .help("give that environment's folder as a root instead"))
}

/// Empty for a file at the top of a root.
pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
