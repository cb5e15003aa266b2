//! Recognises that the controller has run out of file descriptors or processes.
//!
//! Either can fail any call, and the usual remedy for that call would then mislead.

use std::error::Error;
use std::{fmt, io};

use crate::Diagnostic;

// These numbers are the same on every Linux that we run on.
const EAGAIN: i32 = 11;
const ENFILE: i32 = 23;
const EMFILE: i32 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shortage {
    /// This process has as many files open as it may.
    Descriptors,
    /// The machine as a whole has.
    SystemFiles,
    /// Threads count too.
    Processes,
}

impl Shortage {
    /// Looks at `error` and at what caused it.
    pub fn of(error: &(dyn Error + 'static)) -> Option<Self> {
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        causes.find_map(|error| match error.downcast_ref().and_then(io::Error::raw_os_error) {
            Some(EAGAIN) => Some(Self::Processes),
            _ => Self::in_text(&error.to_string()),
        })
    }

    /// For an error of the controller's that is already text.
    pub fn in_text(text: &str) -> Option<Self> {
        let known =
            [(EMFILE, Self::Descriptors), (ENFILE, Self::SystemFiles), (EAGAIN, Self::Processes)];
        let is_named = |code| text.contains(&io::Error::from_raw_os_error(code).to_string());
        known.into_iter().find_map(|(code, shortage)| is_named(code).then_some(shortage))
    }

    /// Adds the cause and the remedy to a fault of the controller's, if a shortage is behind it.
    pub fn explain_fault(fault: Diagnostic) -> Diagnostic {
        match Self::in_text(&fault.message) {
            Some(shortage) => fault.help(shortage.to_string()),
            None => fault,
        }
    }

    pub fn cause(self) -> &'static str {
        match self {
            Self::Descriptors => "the controller has run out of file descriptors",
            Self::SystemFiles => "the controller's machine has too many files open",
            Self::Processes => "the controller cannot start another process or thread",
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::Descriptors => {
                "raise its hard limit on open files (`ulimit -n`, or LimitNOFILE under systemd), or target fewer hosts"
            }
            Self::SystemFiles => "raise `fs.file-max` there, or target fewer hosts",
            Self::Processes => {
                "raise its limit on processes (`ulimit -u`, or TasksMax under systemd), or target fewer hosts"
            }
        }
    }
}

impl fmt::Display for Shortage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}; {}", self.cause(), self.remedy())
    }
}

/// The text of an error on the controller, with the cause and remedy if it is a shortage.
pub fn explain(error: &io::Error) -> String {
    match Shortage::of(error) {
        Some(shortage) => shortage.to_string(),
        None => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shortage_has_its_own_remedy_even_inside_another_error() {
        for (code, remedy) in [(24, "ulimit -n"), (23, "fs.file-max"), (11, "ulimit -u")] {
            let error = io::Error::from_raw_os_error(code);
            assert!(explain(&error).contains(remedy));
            assert!(explain(&io::Error::other(format!("{error} at /tmp"))).contains(remedy));
        }
        let missing = io::Error::from_raw_os_error(2);
        assert_eq!(explain(&missing), missing.to_string());
    }
}
