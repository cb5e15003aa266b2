//! File actions on a real scratch folder.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::{CWD, FileType, Mode, XattrFlags};
use saltmarsh_model::Blob;

use super::*;
use crate::{Action, Attempt, Host, Result, Supervisor};

/// Sends the same bytes whatever is asked for.
struct Controller;

impl Supervisor for Controller {
    fn copy_blob(&self, _: Blob, sink: &mut dyn Write, _: &Attempt) -> Result<()> {
        sink.write_all(b"sent").map_err(|error| Failure::new(error.to_string()))
    }

    fn show_progress(&self, _: &str) {}
}

struct Scratch {
    _folder: tempfile::TempDir,
    root: PathBuf,
    host: Host,
    attempt: Attempt,
}

impl Scratch {
    fn with(files: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for path in files.iter().map(|name| root.join(name)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "old").unwrap();
        }
        let attempt = Attempt::new(Duration::from_secs(600), Arc::new(Controller));
        Self { _folder: folder, root, host: Host::default(), attempt }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn write(&self, name: &str, contents: Contents) -> Action {
        let (path, access) = (self.path(name), Access::default());
        FileAction::Write { path, contents, access, like: None }.into()
    }

    fn perform(&self, action: &Action) -> Result<()> {
        self.host.actor(&self.attempt).perform(action)
    }

    /// Everything that an observer sees in the folder.
    fn view(&self) -> Vec<(PathBuf, Kind, u32, Option<Vec<u8>>)> {
        let host = self.host.observer(&self.attempt);
        let describe = |(path, entry): (PathBuf, Entry)| {
            let mode = if entry.kind.is_link() { 0 } else { entry.mode };
            let contents = host.read_file(&path).ok().flatten();
            (path.strip_prefix(&self.root).unwrap().to_owned(), entry.kind, mode, contents)
        };
        host.walk(&self.root, None).unwrap().into_iter().map(describe).collect()
    }
}

fn text(text: &str) -> Contents {
    Contents::Bytes(text.into())
}

#[test]
fn a_forecast_shows_what_performing_leaves_and_writes_nothing() {
    let actions = |scratch: &Scratch| -> Vec<Action> {
        let (path, private) = (|name| scratch.path(name), Access::default().with_mode(Some(0o700)));
        vec![
            scratch.write("tree/planned", text("planned")),
            FileAction::SetAccess { path: path("tree/kept"), access: private.clone() }.into(),
            FileAction::Rename { from: path("tree"), path: path("moved") }.into(),
            scratch.write("moved/kept", Contents::Blob(Blob::of(b"sent"))),
            FileAction::Remove { path: path("doomed") }.into(),
            FileAction::MakeFolder { path: path("doomed"), access: private }.into(),
            FileAction::Link {
                path: path("link"),
                target: "moved/sub/deep".into(),
                access: Access::default(),
            }
            .into(),
        ]
    };
    let files = ["tree/kept", "tree/sub/deep", "doomed/inner"];
    let (planned, real) = (Scratch::with(&files), Scratch::with(&files));
    let before = planned.view();
    planned.host.forecast(&actions(&planned), "state");
    actions(&real).iter().for_each(|action| real.perform(action).unwrap());
    assert_eq!(planned.view(), real.view());
    assert_eq!(planned.host.unknown_after(), None);
    assert_eq!(Scratch { host: Host::default(), ..planned }.view(), before);
}

#[test]
fn a_replaced_file_is_a_new_one_with_the_old_mode_and_attributes() {
    let scratch = Scratch::with(&["file"]);
    let path = scratch.path("file");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    let has_attributes =
        rustix::fs::setxattr(&path, "user.note", b"kept", XattrFlags::empty()).is_ok();
    let old = fs::File::open(&path).unwrap();
    scratch.perform(&scratch.write("file", text("new"))).unwrap();
    assert_eq!(scratch.view(), [("file".into(), Kind::File, 0o640, Some(b"new".to_vec()))]);
    assert_ne!(old.metadata().unwrap().ino(), path.metadata().unwrap().ino());
    assert_eq!(rustix::fs::getxattr(&path, "user.note", &mut [0; 8][..]).is_ok(), has_attributes);
}

#[test]
fn damaged_contents_and_a_cancelled_attempt_leave_the_old_file_and_nothing_else() {
    let scratch = Scratch::with(&["file"]);
    let before = scratch.view();
    let promised = Contents::Blob(Blob::of(b"else"));
    let failure = scratch.perform(&scratch.write("file", promised)).unwrap_err();
    assert!(failure.message.contains("changed while"), "{failure}");
    assert_eq!(scratch.view(), before);
    scratch.attempt.cancel();
    assert!(scratch.perform(&scratch.write("file", text("new"))).is_err());
    assert_eq!(fs::read(scratch.path("file")).unwrap(), b"old");
}

#[test]
fn a_folder_that_has_become_a_link_is_not_entered() {
    let scratch = Scratch::with(&["elsewhere/file"]);
    symlink("elsewhere", scratch.path("folder")).unwrap();
    let before = scratch.view();
    let (path, access) = (scratch.path("folder/file"), Access::default().with_mode(Some(0o777)));
    for action in [
        scratch.write("folder/file", text("new")),
        FileAction::SetAccess { path: path.clone(), access }.into(),
        FileAction::Remove { path }.into(),
    ] {
        assert!(scratch.perform(&action).is_err(), "{action:?}");
    }
    assert_eq!(scratch.view(), before);
}

#[test]
fn a_fifo_and_a_circle_of_links_are_errors() {
    let scratch = Scratch::with(&[]);
    let host = scratch.host.observer(&scratch.attempt);
    rustix::fs::mknodat(CWD, scratch.path("fifo"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    symlink("circle", scratch.path("circle")).unwrap();
    assert!(!host.holds(&scratch.path("fifo"), Blob::of(b"")));
    assert!(host.read_file(&scratch.path("fifo")).unwrap_err().message.contains("a FIFO"));
    assert!(host.read_file(&scratch.path("circle")).unwrap_err().message.contains("circle"));
}

#[test]
fn a_glob_sees_planned_files_and_no_hidden_ones() {
    let scratch = Scratch::with(&["a/x.conf", "a/.y.conf", "b/z.txt"]);
    scratch.host.forecast(&[scratch.write("b/new.conf", text(""))], "state");
    let found = scratch.host.observer(&scratch.attempt).glob(scratch.path("*/*.conf")).unwrap();
    assert_eq!(found, [scratch.path("a/x.conf"), scratch.path("b/new.conf")]);
}

#[test]
fn a_goal_follows_the_bytes_and_not_where_they_are_held() {
    let scratch = Scratch::with(&[]);
    let host = scratch.host.observer(&scratch.attempt);
    let goal = |contents| host.effects(&[scratch.write("file", contents)])[0].goal;
    assert_eq!(goal(text("sent")), goal(Contents::Blob(Blob::of(b"sent"))));
    assert_ne!(goal(text("sent")), goal(text("else")));
}
