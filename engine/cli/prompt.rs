//! Asks for something that must not be shown.

use std::io::{self, BufRead, IsTerminal};

use console::Term;

/// On the terminal; or else it is the next line of standard input.
pub fn hidden(question: &str) -> io::Result<String> {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return io::stdin()
            .lock()
            .lines()
            .next()
            .unwrap_or_else(|| Err(io::Error::other("there is no terminal and no input")));
    }
    let terminal = Term::stderr();
    terminal.write_str(question)?;
    terminal.read_secure_line()
}
