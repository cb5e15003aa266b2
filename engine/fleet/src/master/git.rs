//! Copies of git remotes, and checkouts of their commits, made with the user's own git.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use saltmarsh_host_modules::process::{Command, Output};
use saltmarsh_host_modules::{Attempt, Host};
use saltmarsh_model::{FailureKind, duration, url};
use saltmarsh_secrets::Secrets;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const TIMEOUT: Duration = Duration::from_secs(300);
/// A hook that runs saltmarsh has these set, for the user's own repository.
const INHERITED: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"];

/// The commit of each name.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct References {
    pub branches: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
}

impl References {
    /// A commit's whole id stands for itself.
    pub fn commit<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let named = self.branches.get(name).or_else(|| self.tags.get(name));
        named.map(String::as_str).or(Some(name).filter(|name| is_commit(name)))
    }
}

pub fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub struct Cache<'a> {
    folder: PathBuf,
    project: &'a Path,
    secrets: &'a Secrets,
}

impl<'a> Cache<'a> {
    pub fn new(state_folder: &Path, project: &'a Path, secrets: &'a Secrets) -> Self {
        Self { folder: state_folder.join("git"), project, secrets }
    }

    /// Waits for any other run that uses this remote.
    pub fn open(&self, address: &str) -> Result<Repository, String> {
        let password = url::credentials(address).map(|it| it.split_once(':').map_or(it, |it| it.1));
        password.into_iter().for_each(|password| self.secrets.add(password));
        let name = url::without_secrets(address);
        let unusable =
            |error| format!("cannot keep a copy of {name} in {}: {error}", self.folder.display());
        let address = match address.contains(':') {
            true => PathBuf::from(address),
            false => std::path::absolute(self.project.join(address)).map_err(unusable)?,
        };
        let key = short_hash(&url::without_secrets(&address.to_string_lossy()));
        let folder = std::path::absolute(self.folder.join(key)).map_err(unusable)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(unusable)?;
        let turn = File::create(folder.join("turn")).map_err(unusable)?;
        turn.lock().map_err(unusable)?;
        Ok(Repository { address, name, folder, _turn: turn })
    }
}

pub struct Repository {
    address: PathBuf,
    /// Its address without credentials.
    pub name: String,
    folder: PathBuf,
    _turn: File,
}

impl Repository {
    pub fn fetch(&self) -> Result<References, String> {
        self.fetch_only(&["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"])?;
        let format = "--format=%(refname) %(objectname) %(*objectname)";
        let mut references = References::default();
        for line in self.run(self.git().args(["for-each-ref", format]))?.stdout_text().lines() {
            // An annotated tag's own id comes before that of its commit.
            let mut words = line.split_whitespace();
            let (Some(name), Some(commit)) = (words.next(), words.next_back()) else { continue };
            if let Some(branch) = name.strip_prefix("refs/heads/") {
                references.branches.insert(branch.to_owned(), commit.to_owned());
            } else if let Some(tag) = name.strip_prefix("refs/tags/") {
                references.tags.insert(tag.to_owned(), commit.to_owned());
            }
        }
        Ok(references)
    }

    /// A folder that has the commit's folder `root` at `mountpoint`. `None` if it has no such folder.
    pub fn checkout(
        &self,
        commit: &str,
        root: &str,
        mountpoint: &str,
    ) -> Result<Option<PathBuf>, String> {
        let place =
            self.folder.join(format!("{commit}-{}", short_hash(&format!("{root}\0{mountpoint}"))));
        if place.is_dir() {
            return Ok(Some(place));
        }
        if !self.has(&format!("{commit}^{{commit}}"))? {
            self.fetch()?;
        }
        // No branch leads to it any more, but the server may still have it.
        if !self.has(&format!("{commit}^{{commit}}"))? {
            self.fetch_only(&[commit]).map_err(|cause| {
                format!(
                    "{cause}\nthe commit {commit} is gone; `saltmarsh lock` pins what is there now"
                )
            })?;
        }
        let tree = format!("{commit}:{root}");
        if !self.has(&tree)? {
            return Ok(None);
        }
        let unwritable = |error| format!("cannot check out {}: {error}", self.name);
        let scratch = tempfile::tempdir_in(&self.folder).map_err(unwritable)?;
        let (files, index) = (scratch.path().join("files"), scratch.path().join("index"));
        fs::create_dir_all(files.join(mountpoint)).map_err(unwritable)?;
        // The files are the commit's bytes, whatever its attributes or the user's settings say.
        let info = self.folder.join("git/info");
        fs::create_dir_all(&info).map_err(unwritable)?;
        let plain = "* -text -filter -ident -working-tree-encoding\n";
        fs::write(info.join("attributes"), plain).map_err(unwritable)?;
        let git = self.git_with(&[format!("GIT_INDEX_FILE={}", index.display())]);
        let git = git.arg("--work-tree").arg(files.join(mountpoint));
        self.run(git.args(["read-tree", "--reset", "-u", &tree]))?;
        fs::rename(files, &place).map_err(unwritable)?;
        Ok(Some(place))
    }

    fn fetch_only(&self, what: &[&str]) -> Result<(), String> {
        self.run(self.git().args(["init", "--bare", "--quiet"]))?;
        let fetch = self.git().args(["fetch", "--quiet", "--prune", "--"]).arg(&self.address);
        self.run(fetch.args(what)).map(drop)
    }

    fn has(&self, object: &str) -> Result<bool, String> {
        Ok(self.output(&self.git().args(["cat-file", "-e", object]))?.success())
    }

    fn git(&self) -> Command {
        self.git_with(&[])
    }

    fn git_with(&self, variables: &[String]) -> Command {
        let unset = INHERITED.into_iter().flat_map(|name| ["-u", name]);
        let env = Command::new("env").args(unset).arg("GIT_TERMINAL_PROMPT=0").args(variables);
        env.args(["git", "-c", "gc.auto=0", "--git-dir"]).arg(self.folder.join("git"))
    }

    fn run(&self, git: Command) -> Result<Output, String> {
        match self.output(&git)? {
            output if output.success() => Ok(output),
            output => Err(format!("git failed on {}: {}", self.name, output.complaint())),
        }
    }

    fn output(&self, git: &Command) -> Result<Output, String> {
        let output = Host::default().observer(&Attempt::unsupervised(TIMEOUT)).probe(git);
        output.map_err(|failure| match failure.kind {
            FailureKind::Stopped => {
                format!("{} did not answer within {}", self.name, duration::describe(TIMEOUT))
            }
            _ => failure.message,
        })
    }
}

fn short_hash(text: &str) -> String {
    Sha256::digest(text).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
