//! The families of shells, which differ in how they take a command.

use std::ffi::{OsStr, OsString};
use std::path::Path;

const POSIX: [&str; 11] =
    ["ash", "bash", "dash", "ksh", "lksh", "mksh", "oksh", "posh", "sh", "yash", "zsh"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Posix,
    Csh,
    Fish,
    /// Any other program, such as nologin or python.
    Other,
}

impl Family {
    pub fn of(shell: impl AsRef<OsStr>) -> Self {
        let file = Path::new(&shell).file_name().unwrap_or_default().to_string_lossy();
        // A version or a flavour may follow, as in ksh93 and bash-static.
        match file.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default() {
            name if POSIX.contains(&name) => Self::Posix,
            "csh" | "tcsh" => Self::Csh,
            "fish" => Self::Fish,
            _ => Self::Other,
        }
    }
}

/// `$SHELL` if that is a POSIX shell, and otherwise /bin/sh. A state must mean the same whoever
/// logs in to apply it.
pub fn default_shell() -> OsString {
    let is_posix = |shell: &OsString| Family::of(shell) == Family::Posix;
    std::env::var_os("SHELL").filter(is_posix).unwrap_or_else(|| "/bin/sh".into())
}

/// Splits `line` at spaces and removes its quotes, but expands nothing. As in Python's
/// `shlex.split`, `#` starts no comment. `None` if a quote is not closed.
pub fn shell_words(line: &str) -> Option<Vec<String>> {
    // No argument can hold a NUL, so that can stand in for the character.
    let words = shlex::split(&line.replace('#', "\0")).filter(|_| !line.contains('\0'))?;
    Some(words.iter().map(|word| word.replace('\0', "#")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_is_known_by_its_name() {
        let shells = ["/bin/ksh93", "bash-static", "/bin/tcsh", "fish", "/sbin/shutdown", ""];
        use Family::{Csh, Fish, Other, Posix};
        assert_eq!(shells.map(Family::of), [Posix, Posix, Csh, Fish, Other, Other]);
    }
}
