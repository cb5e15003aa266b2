//! A command's output as a terminal would leave it.

use std::borrow::Cow;

/// Each erases the rest of the line, as progress meters do after a carriage return.
const ERASERS: [&str; 3] = ["\x1b[K", "\x1b[0K", "\x1b[2K"];

/// After a carriage return, text overwrites its line. Never for a diff or a command line, where
/// that could hide something from a reviewer.
pub fn as_left(output: &str) -> Cow<'_, str> {
    if !output.contains('\r') {
        return output.into();
    }
    Vec::from_iter(output.split('\n').map(last_state)).join("\n").into()
}

fn last_state(line: &str) -> String {
    let mut cells: Vec<char> = Vec::new();
    for pass in line.split('\r') {
        let erases = ERASERS.iter().any(|eraser| pass.contains(eraser));
        let pass = ERASERS.iter().fold(pass.to_owned(), |pass, eraser| pass.replace(eraser, ""));
        let covered = if erases { cells.len() } else { pass.chars().count().min(cells.len()) };
        cells.splice(..covered, pass.chars());
    }
    String::from_iter(cells).trim_end_matches(' ').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_carriage_return_overwrites_only_what_it_covers() {
        assert_eq!(as_left("10%\r50%\r100%\r\ndone\r\n"), "100%\ndone\n");
        assert_eq!(as_left("éééé\rab"), "abéé");
        assert_eq!(as_left("working\r       \rok"), "ok");
        assert_eq!(as_left("working\r\x1b[Kok"), "ok");
    }
}
