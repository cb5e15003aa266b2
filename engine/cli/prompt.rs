//! Asks on the terminal for something that must not be shown.

use std::io::{self, IsTerminal};

use console::Term;

pub fn hidden(question: &str) -> io::Result<String> {
    if !io::stderr().is_terminal() {
        return Err(io::Error::other("there is no terminal to ask on"));
    }
    let terminal = Term::stderr();
    terminal.write_str(question)?;
    terminal.read_secure_line()
}
