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

/// The path, and the environment if the URL names one.
pub fn from_url(url: &str) -> Result<(String, Option<&str>), Diagnostic> {
    let Some(rest) = url.strip_prefix("salt://") else {
        return Err(Diagnostic::error(format!("`{url}` is not a salt:// URL")));
    };
    let (path, environment) = saltmarsh_model::url::split_environment(rest);
    Ok((normalize(path.trim_start_matches('/'))?, environment))
}

/// Empty for a file at the top of a root.
pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
