//! A highstate's claims, resolved on the host, so that two names for one path are the same.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use saltmarsh_host_modules::Observer;
use saltmarsh_host_modules::files::{Kind, LastLink};
use saltmarsh_model::lossless::text_to_path;
use saltmarsh_model::wire::orphans::Claim;

use super::thing::Thing;

/// As the kernel allows.
const MAX_LINKS: usize = 40;

#[derive(Default)]
pub struct Declared {
    things: HashSet<Thing>,
    pub needed: HashSet<Thing>,
    trees: HashSet<PathBuf>,
    /// The files all of whose keys are declared, and the single keys.
    key_files: HashSet<PathBuf>,
    keys: HashSet<(PathBuf, String)>,
}

impl Declared {
    /// Without a host, paths are taken as they are written, which mostly is enough.
    pub fn new(claims: &[Claim], host: Option<&Observer<'_>>) -> Self {
        let mut declared = Self::default();
        claims.iter().for_each(|claim| declared.add(claim, host));
        declared
    }

    pub fn covers(&self, thing: &Thing) -> bool {
        match thing {
            _ if self.things.contains(thing) => true,
            Thing::Path(path) => path.ancestors().any(|it| self.trees.contains(it)),
            Thing::Key { file, key, .. } => {
                self.key_files.contains(file) || self.keys.contains(&(file.clone(), key.clone()))
            }
            _ => false,
        }
    }

    fn add(&mut self, claim: &Claim, host: Option<&Observer<'_>>) {
        match claim {
            Claim::Path(path) => drop(self.add_path(&text_to_path(path), host)),
            Claim::Contents(path) => {
                let paths = self.add_path(&text_to_path(path), host);
                self.key_files.extend(paths);
            }
            Claim::Tree(path) => {
                let paths = self.add_path(&text_to_path(path), host);
                self.trees.extend(paths);
            }
            Claim::Keys { user, config, keys } => {
                let Some(user) = host.and_then(|host| host.user(user).ok()?) else { return };
                let parts = config.split("%%").map(|part| {
                    let part = part.replace("%u", &user.name).replace("%U", &user.uid.to_string());
                    part.replace("%h", &user.home.to_string_lossy())
                });
                for file in self.add_path(&user.home.join(Vec::from_iter(parts).join("%")), host) {
                    self.keys.extend(keys.iter().flatten().map(|key| (file.clone(), key.clone())));
                    self.key_files.extend(keys.is_none().then_some(file));
                }
            }
            Claim::Job { user, identifier } => {
                self.things.extend([Thing::job(user, identifier.trim())])
            }
            Claim::User(name) => self.things.extend([Thing::User(name.clone())]),
            Claim::Group(name) => self.things.extend([Thing::Group(name.clone())]),
            Claim::Service(name) => {
                self.things.insert(Thing::service(name));
                // An alias, such as sshd for ssh, is a link to its unit.
                let unit =
                    if name.contains('.') { name.clone() } else { format!("{name}.service") };
                for folder in ["/etc/systemd/system", "/lib/systemd/system"] {
                    let end = host.and_then(|it| {
                        it.locate(&Path::new(folder).join(&unit), LastLink::Follow)
                            .map(|it| it.path)
                            .ok()
                    });
                    self.things.extend(
                        end.as_ref().and_then(|it| it.file_name()?.to_str()).map(Thing::service),
                    );
                }
            }
            Claim::NeedsUser(name) => self.needed.extend([Thing::User(name.clone())]),
            Claim::NeedsGroup(name) => self.needed.extend([Thing::Group(name.clone())]),
        }
    }

    /// Claims every folder and link on the way too. Returns the names of the path itself.
    fn add_path(&mut self, path: &Path, host: Option<&Observer<'_>>) -> Vec<PathBuf> {
        self.things.extend(path.ancestors().map(|it| Thing::Path(it.into())));
        let Some(host) = host else { return vec![path.into()] };
        let path = host.absolute(path).unwrap_or_else(|_| path.into());
        let (mut ways, mut links) = (vec![path.clone()], 0);
        while let Some(way) = ways.pop() {
            for located in way.ancestors().filter_map(|it| host.locate(it, LastLink::Keep).ok()) {
                if let Some(Kind::Link(target)) = located.kind() {
                    links += 1;
                    ways.extend(
                        (links <= MAX_LINKS).then(|| located.path.with_file_name("").join(target)),
                    );
                }
                self.things.insert(Thing::Path(located.path));
            }
        }
        let ends = [LastLink::Keep, LastLink::Follow]
            .map(|last| host.locate(&path, last).map(|it| it.path).ok());
        ends.into_iter().flatten().chain([path]).collect()
    }
}
