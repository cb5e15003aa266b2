//! Writes a file so that its path always holds either all of the old contents or all of the new.

use std::fs::File;
use std::io::{self, Write};

use rustix::fs::{Advice, AtFlags, CWD, Mode, OFlags, fadvise, linkat, openat};
use rustix::io::Errno;
use saltmarsh_model::Failure;

use super::attributes::{copy_extended, set_mode, set_owner, umask};
use super::place::{Place, Spare, by_descriptor};
use super::{Access, Entry, Kind, cannot};
use crate::{Attempt, Result};

/// A file that is being written. Until it is published it has no name, so nobody can read it,
/// and it vanishes if the process is killed.
pub(crate) struct Draft<'a> {
    pub file: File,
    place: &'a Place<'a>,
    /// On a file system without nameless files, the draft is private and has this name.
    spare: Option<Spare<'a>>,
}

impl<'a> Draft<'a> {
    pub fn new(place: &'a Place<'a>) -> Result<Self> {
        let create = |name: &str, flags, mode| {
            let flags = flags | OFlags::RDWR | OFlags::CLOEXEC;
            openat(&place.folder, name, flags, Mode::from_raw_mode(mode)).map(File::from)
        };
        let draft = match create(".", OFlags::TMPFILE, 0o666) {
            Err(Errno::NOTSUP | Errno::ISDIR) => {
                let spare = place.spare();
                let file = create(&spare.name, OFlags::CREATE | OFlags::EXCL, 0o600);
                file.map(|file| Self { file, place, spare: Some(spare) })
            }
            file => file.map(|file| Self { file, place, spare: None }),
        };
        draft.map_err(cannot("write", place.path))
    }

    /// Runs `write`, and names the file if it fails.
    pub fn fill(&mut self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        write(&mut WriteBehind { file: &self.file, unsent: 0 }).map_err(|failure| Failure {
            message: format!("cannot write {}: {failure}", self.place.path.display()),
            ..failure
        })
    }

    /// Sets the owner, mode and extended attributes: those of `access`, or else those of `model`.
    pub fn dress(&self, access: &Access, model: Option<&File>) -> Result<()> {
        let dress = || -> io::Result<()> {
            let own = Entry::new(Kind::File, &self.file.metadata()?);
            let wanted = access.applied_to(match model {
                Some(model) => Entry::new(Kind::File, &model.metadata()?),
                None if self.spare.is_some() => Entry { mode: 0o666 & !umask(), ..own.clone() },
                None => own.clone(),
            });
            // In this order, as a change of owner clears capabilities and set-id bits.
            if (wanted.uid, wanted.gid) != (own.uid, own.gid) {
                set_owner(&self.file, wanted.uid, wanted.gid)?;
            }
            model.map_or(Ok(()), |model| copy_extended(model, &self.file))?;
            set_mode(&self.file, wanted.mode)
        };
        dress().map_err(cannot("set the owner and mode of", self.place.path))
    }

    /// Puts the file in place, once it is safely on the disk.
    pub fn publish_durably(self, attempt: &Attempt) -> Result<()> {
        let place = self.place;
        self.file.sync_all().map_err(cannot("write", place.path))?;
        self.publish(attempt)?;
        place.sync_folder();
        Ok(())
    }

    pub fn publish(self, attempt: &Attempt) -> Result<()> {
        attempt.check()?;
        let Self { file, place, spare } = self;
        let link = |name: &std::ffi::OsStr| {
            linkat(CWD, by_descriptor(&file), &place.folder, name, AtFlags::SYMLINK_FOLLOW)
        };
        let published = match spare {
            Some(spare) => spare.move_into_place(),
            // By a rename even if the name is free, as that is what watchers of the folder wait for.
            None => {
                let spare = place.spare();
                link(spare.name.as_ref()).and_then(|()| spare.move_into_place())
            }
        };
        published.map_err(|error| match error {
            Errno::BUSY => Failure::new(format!(
                "{} is a mount point, so it cannot be replaced",
                place.path.display()
            )),
            other => cannot("replace", place.path)(other),
        })
    }
}

/// Has the disk take a large file while the rest still arrives, so that little is left to sync,
/// and the file does not push the host's own out of memory.
struct WriteBehind<'a> {
    file: &'a File,
    unsent: usize,
}

impl Write for WriteBehind<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const STRIDE: usize = 32 << 20;
        let count = self.file.write(bytes)?;
        self.unsent += count;
        if self.unsent >= STRIDE {
            self.unsent = 0;
            // This starts the writing of what is new, and drops what has been written.
            let _ = fadvise(self.file, 0, None, Advice::DontNeed);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
