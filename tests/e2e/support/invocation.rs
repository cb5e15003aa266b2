use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use tempfile::NamedTempFile;

use super::{Finished, comes_true, wait_until};

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A command to run with a cleared environment, under a watchdog.
#[derive(Clone)]
#[must_use]
pub struct Invocation {
    words: Vec<OsString>,
    environment: Vec<(String, OsString)>,
    folder: PathBuf,
    stdin: Vec<u8>,
    watchdog: Duration,
    terminal: bool,
}

impl Invocation {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            words: vec![program.as_ref().to_owned()],
            environment: vec![("PATH".into(), PATH.into()), ("LANG".into(), "C.UTF-8".into())],
            folder: "/".into(),
            stdin: Vec::new(),
            watchdog: Duration::from_secs(180),
            terminal: false,
        }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.extend(arguments.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// Runs it through a command such as `nice -n 5`.
    pub fn under(mut self, wrapper: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.splice(..0, wrapper.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    pub fn json(self) -> Self {
        self.args(["--out", "json"])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn in_folder(self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..self }
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: input.into(), ..self }
    }

    /// How long it may take before the test fails.
    pub fn watchdog(self, watchdog: Duration) -> Self {
        Self { watchdog, ..self }
    }

    /// Both outputs go to one terminal, and are read back as stdout.
    pub fn in_terminal(self) -> Self {
        Self { terminal: true, ..self.env("TERM", "xterm-256color") }
    }

    #[track_caller]
    pub fn run(&self) -> Finished {
        self.spawn().wait()
    }

    pub fn spawn(&self) -> Running {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(&self.stdin).unwrap();
        stdin.rewind().unwrap();
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());

        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).env_clear().envs(self.environment.clone());
        command.current_dir(&self.folder).process_group(0).stdin(stdin);
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let screen = self.terminal.then(|| attach_terminal(&mut command, stdout.reopen().unwrap()));
        let child = command.spawn().unwrap();
        let name = format!("{:?}", self.words);
        Running { name, child, stdout, stderr, screen, watchdog: self.watchdog }
    }
}

fn attach_terminal(command: &mut Command, mut record: File) -> JoinHandle<()> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = pty::openpt(flags).unwrap();
    pty::unlockpt(&screen).unwrap();
    tcsetwinsize(&screen, Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    let terminal = pty::ioctl_tiocgptpeer(&screen, flags).unwrap();
    command.stdout(terminal.try_clone().unwrap()).stderr(terminal);
    // Reading ends with an error once nothing holds the terminal open.
    std::thread::spawn(move || drop(std::io::copy(&mut File::from(screen), &mut record)))
}

/// A command in the background. Dropping it kills its process group.
pub struct Running {
    name: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    screen: Option<JoinHandle<()>>,
    watchdog: Duration,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// As Ctrl-C does: to the whole process group.
    pub fn interrupt(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Stdout and then stderr, so far.
    pub fn output(&self) -> String {
        text_of(&self.stdout) + &text_of(&self.stderr)
    }

    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        wait_until(&format!("{} prints {text:?}", self.name), || self.output().contains(text));
    }

    #[track_caller]
    pub fn wait(mut self) -> Finished {
        let ended = comes_true(self.watchdog, || {
            !self.is_running() && self.screen.as_ref().is_none_or(JoinHandle::is_finished)
        });
        assert!(ended, "{} hung for {:?}:\n{}", self.name, self.watchdog, self.output());
        Finished {
            command: self.name.clone(),
            status: self.child.wait().unwrap(),
            stdout: text_of(&self.stdout),
            stderr: text_of(&self.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.is_running() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}
