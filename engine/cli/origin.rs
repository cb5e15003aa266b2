//! Who is running saltmarsh, from where, and on which commit.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use saltmarsh_fleet::stored::{Origin, random_hex};
use saltmarsh_model::Diagnostic;

use crate::arguments::States;
use crate::config;
use crate::project::Project;

const GIT_TIMEOUT: Duration = Duration::from_secs(5);

/// "ann@laptop (pid 4242) since 2026-01-31 09:30:00 UTC".
pub fn holder() -> String {
    format!(
        "{} (pid {}) since {}",
        who(),
        std::process::id(),
        jiff::Timestamp::now().strftime("%F %T UTC")
    )
}

pub async fn of(project: &Project, states: &States) -> Result<Origin, Diagnostic> {
    let now = jiff::Timestamp::now();
    let (commit, dirty) = match project.state_roots().next() {
        Some(root) => {
            git_state(root).await.map_or((None, false), |(commit, dirty)| (Some(commit), dirty))
        }
        None => (None, false),
    };
    Ok(Origin {
        id: format!(
            "{}-{:03}{}",
            now.strftime("%Y%m%d-%H%M%S"),
            now.subsec_millisecond(),
            random_hex(3).map_err(Diagnostic::error)?
        ),
        time: now.strftime("%FT%TZ").to_string(),
        who: who(),
        folder: std::env::current_dir().unwrap_or_default(),
        commit,
        dirty,
        states: states.sls_names(),
        settings: states.add_to(config::to_map(&project.settings)),
    })
}

/// What tells this project's highstate from another's on the same host: where its first roots are,
/// and its environments.
pub async fn project(project: &Project) -> String {
    let settings = &project.settings;
    let states = place(settings.states.first().unwrap_or(&project.folder));
    let pillar = async {
        match settings.pillar_root.first() {
            Some(root) => place(root).await,
            None => String::new(),
        }
    };
    let (states, pillar) = tokio::join!(states, pillar);
    let [saltenv, pillarenv] =
        [&settings.saltenv, &settings.pillarenv].map(|it| it.as_deref().unwrap_or_default());
    [&states, &pillar, saltenv, pillarenv].join("\n")
}

/// A folder's place in its repository's `origin`, which every clone shares, or else on this machine.
async fn place(folder: &Path) -> String {
    let folder = Path::new(".").join(folder);
    let folder = folder.canonicalize().unwrap_or(folder);
    if let Some(top) = folder.ancestors().find(|parent| parent.join(".git").exists())
        && let Some(url) = git(&folder, &["config", "--get", "remote.origin.url"]).await
        && let (false, Ok(inside)) = (url.trim().is_empty(), folder.strip_prefix(top))
    {
        return format!("{} {}", repository(url.trim()), inside.display());
    }
    format!("{} {}", rustix::system::uname().nodename().to_string_lossy(), folder.display())
}

/// The same over ssh and https, and without credentials.
fn repository(url: &str) -> String {
    let url = url.split_once("://").map_or(url, |it| it.1).trim_end_matches('/');
    url.rsplit_once('@').map_or(url, |it| it.1).trim_end_matches(".git").replacen(':', "/", 1)
}

async fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut git = tokio::process::Command::new("git");
    git.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(arguments);
    let output = git.current_dir(folder).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(GIT_TIMEOUT, output).await.ok()?.ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into())
}

fn who() -> String {
    let named =
        ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    let user = named.unwrap_or_else(|| match rustix::process::getuid() {
        uid if uid.is_root() => "root".to_owned(),
        uid => format!("uid {}", uid.as_raw()),
    });
    format!("{user}@{}", rustix::system::uname().nodename().to_string_lossy())
}

/// The commit, and whether there are changes on top of it.
async fn git_state(folder: &Path) -> Option<(String, bool)> {
    std::path::absolute(folder).ok()?.ancestors().find(|parent| parent.join(".git").exists())?;
    let status = git(folder, &["status", "--porcelain=v2", "--branch", "--", "."]).await?;
    let commit = status
        .lines()
        .find_map(|line| line.strip_prefix("# branch.oid "))
        .filter(|oid| *oid != "(initial)")?;
    Some((commit.to_owned(), status.lines().any(|line| !line.starts_with('#'))))
}
