//! What a restore does on one host.

use std::path::{Path, PathBuf};

use saltmarsh_model::{Failure, FailureKind, Map};
use saltmarsh_network_modules::etcd::{KeptFile, Record, Restores};
use saltmarsh_network_modules::x509::Certificate;
use saltmarsh_network_modules::{
    HostState, RemoteAction, RemoteActor, RemoteObserver, Result, Server, ServerError,
    ServerResult, host,
};

use super::holdings::{Holdings, is_folder};
use super::tool::Tool;
use crate::etcd::unit;
use crate::files::Placement;

/// In the data folder. It holds nothing but copies of the source.
pub const STAGE: &str = "restoring";

/// IDs follow from the token, so no old member can pass for one of the new cluster.
const BUILD: &str = r#"set -e
cd "$DATA_DIR/restoring"
trap 'rm -f snapshot.db' EXIT
rm -rf data
"$TOOL" snapshot restore snapshot.db --data-dir data --name "$MEMBER" \
  --initial-cluster "$MEMBER=$PEER_URL" --initial-advertise-peer-urls "$PEER_URL" \
  --initial-cluster-token "restored-$(date +%s%N)" $FLAGS
chown -R "$OWNER:" data
sync -f data"#;

const PUT_IN_PLACE: &str = r#"set -e
cd "$DATA_DIR"
chown "$OWNER:" .
chmod 700 .
mv -T restoring/data/member member
rm -rf restoring
sync -f ."#;

/// What stands in the way on a host, and what it lacks.
pub struct Clearing {
    data_dir: PathBuf,
    /// Where the old data goes.
    aside: Option<PathBuf>,
    services: Vec<String>,
    /// Each with whether it replaces another.
    files: Vec<(KeptFile, bool)>,
}

impl Clearing {
    pub async fn observe(
        own: &Holdings,
        data_dir: &Path,
        services: &[String],
        files: &[KeptFile],
    ) -> Result<Self> {
        let host = &*own.host;
        let mut clearing =
            Self { data_dir: data_dir.into(), aside: None, services: vec![], files: vec![] };
        for number in (1..).take_while(|_| own.has_data) {
            let path = data_dir.join(format!("before-restore-{number}"));
            if !is_folder(host, &path).await? {
                clearing.aside = Some(path);
                break;
            }
        }
        for service in services {
            let asked = ["systemctl", "show", "--value", "--property=LoadState", "--", service];
            if host::output(host, &asked).await?.trim() != "not-found" {
                clearing.services.push(service.clone());
            }
        }
        for file in files {
            let found = host::read(host, &file.path).await?;
            if found.as_ref() != Some(&file.contents) && !has_own_pair(host, file, files).await? {
                // An owner that the host lacks must show before anything stops.
                host.forecast("file.managed", trial(file)).await?;
                clearing.files.push((file.clone(), found.is_some()));
            }
        }
        // A certificate comes after its key, so that half a pair never passes for the host's own.
        clearing.files.sort_by_key(|(file, _)| file.path.extension().is_some_and(|it| it == "crt"));
        Ok(clearing)
    }

    pub fn changes(&self) -> Map {
        let mut changes = Map::new();
        let services = self.services.iter().cloned().chain([unit::UNIT.to_owned()]);
        changes.set("stopped", services.collect::<Vec<_>>());
        self.aside.iter().for_each(|path| changes.set("set aside", host::shown(path)));
        for (key, replaces) in [("files", false), ("replaced files", true)] {
            let paths = self.files.iter().filter(|it| it.1 == replaces);
            let paths: Vec<_> = paths.map(|(file, _)| host::shown(&file.path)).collect();
            if !paths.is_empty() {
                changes.set(key, paths);
            }
        }
        changes
    }

    /// Stops the services and etcd, and puts the files back.
    pub fn stop_and_put_files(&self) -> Vec<RemoteAction> {
        let stop = |name| HostState::new("service.dead", Map::new().with("name", name)).into();
        let mut actions: Vec<RemoteAction> = self.services.iter().map(stop).collect();
        actions.push(unit::stop_and_disable());
        for (file, replaces) in &self.files {
            if *replaces {
                let copy = r#"cp -p --backup=numbered "$FILE" "$FILE.before-restore""#;
                actions.push(run(copy, Map::new().with("FILE", host::shown(&file.path))));
            }
            // As generated contents, of which a plan holds not even a hash.
            let write = placement(file).write_generated(&file.path, "a backup of etcd");
            actions.push(write.with_contents(file.contents.clone()));
        }
        actions
    }

    pub fn set_aside(&self) -> Option<RemoteAction> {
        let (from, to) = (self.data_dir.join("member"), self.aside.as_ref()?);
        let paths = Map::new().with("FROM", host::shown(&from)).with("TO", host::shown(to));
        Some(run(r#"mv -T "$FROM" "$TO""#, paths))
    }
}

/// Whether `file` is `X.crt` or `X.key`, and the host has its own two under the same root. Each
/// host has a signing key of its own, which it keeps.
async fn has_own_pair(
    host: &dyn RemoteObserver,
    file: &KeptFile,
    all: &[KeptFile],
) -> Result<bool> {
    let [chain, key] = ["crt", "key"].map(|ending| file.path.with_extension(ending));
    let kept = |path: &Path| all.iter().find(|it| it.path == path);
    let (Some(kept_chain), Some(_)) = (kept(&chain), kept(&key)) else { return Ok(false) };
    let root = |pem: &[u8]| Certificate::parse_chain(pem).pop();
    let own_root = root(&host::read(host, &chain).await?.unwrap_or_default());
    Ok([&chain, &key].contains(&&file.path)
        && own_root.is_some()
        && own_root == root(&kept_chain.contents)
        && host::read(host, &key).await?.is_some())
}

/// Services must be able to enter the folders that are made for a file.
fn with_folders(mode: &str) -> Placement {
    Placement { dir_mode: Some("0755".into()), ..Placement::with_mode(mode) }
}

fn placement(file: &KeptFile) -> Placement {
    let (user, group) = (Some(file.user.clone().into()), Some(file.group.clone().into()));
    Placement { user, group, ..with_folders(&file.mode) }
}

fn trial(file: &KeptFile) -> Map {
    let access = Map::new().with("user", &file.user).with("group", &file.group);
    access.with("name", host::shown(&file.path)).with("makedirs", true).with("replace", false)
}

/// The report of a failure shows the command line, so that has only the script's name.
fn run_named(name: &str, script: &str, variables: Map) -> RemoteAction {
    run(&format!(r#"sh -c "${name}""#), variables.with(name, script))
}

/// Values go in `variables`, where they need no quoting.
fn run(script: &str, variables: Map) -> RemoteAction {
    HostState::new("cmd.run", Map::new().with("name", script).with("env", variables)).into()
}

/// Makes the data of a cluster of one beside the old data.
pub struct Building {
    pub tool: Tool,
    pub data_dir: PathBuf,
    pub member: String,
    pub peer_url: String,
    pub owner: String,
    /// What is added to the snapshot's revision.
    pub bump: i64,
}

impl Building {
    fn folder(&self) -> Map {
        Map::new().with("DATA_DIR", host::shown(&self.data_dir)).with("OWNER", &self.owner)
    }

    pub fn upload(&self, digest: &str) -> RemoteAction {
        let path = self.data_dir.join(STAGE).join("snapshot.db");
        with_folders("0600").write_generated(&path, &format!("the snapshot {digest}"))
    }

    pub fn build(&self) -> RemoteAction {
        let flags = match self.tool.can_bump && self.bump > 0 {
            true => format!("--bump-revision {} --mark-compacted", self.bump),
            false => String::new(),
        };
        let variables = (self.folder().with("TOOL", &self.tool.path).with("FLAGS", flags))
            .with("MEMBER", &self.member)
            .with("PEER_URL", &self.peer_url)
            .with("ETCDCTL_API", "3");
        run_named("MAKE_DATA_FOLDER", BUILD, variables)
    }

    /// The restore counts from the last of these, so a run that ends before it is done over.
    pub fn switch(&self, clearing: &Clearing) -> Vec<RemoteAction> {
        let mut actions = clearing.stop_and_put_files();
        actions.push(write_restores());
        actions.extend(clearing.set_aside());
        actions
            .extend([remove_record(), run_named("PUT_DATA_IN_PLACE", PUT_IN_PLACE, self.folder())]);
        actions
    }
}

pub fn write_restores() -> RemoteAction {
    with_folders("0644").write_generated(Path::new(Restores::PATH), "a restore")
}

pub fn write_record() -> RemoteAction {
    with_folders("0644").write_generated(Path::new(Record::PATH), "a restore")
}

/// Without it the unit does not start. `etcd.resumed` writes it anew.
fn remove_record() -> RemoteAction {
    HostState::new("file.absent", Map::new().with("name", Record::PATH)).into()
}

/// A command that fails gives the end of its complaint.
pub async fn perform(actions: Vec<RemoteAction>, actor: &RemoteActor) -> ServerResult<()> {
    for action in actions {
        let Err(error) = actor.perform(&action, &Server::None).await else { continue };
        let ServerError::Fatal(failure) = &error else { return Err(error) };
        let complaint = failure.changes.field("stderr").map(ToString::to_string);
        return Err(match complaint.as_deref().and_then(|it| it.lines().last()) {
            Some(last) if failure.kind != FailureKind::Stopped => {
                Failure::new(format!("the restore has failed: {last}")).into()
            }
            _ => error,
        });
    }
    Ok(())
}
