//! Inventories as files. Those that are programs are tested end to end.

#![cfg(test)]

mod ansible;
mod roster;

use saltmarsh_fleet::inventory::{Host, Inventory};

/// Loads the first of `files`. Problems are one to a line, without the scratch folder's path.
fn load(files: &[(&str, &[u8])]) -> Result<Vec<Host>, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    Inventory::load(&folder.path().join(files[0].0)).map(|it| it.hosts).map_err(|problems| {
        let lines: Vec<_> = problems.iter().map(ToString::to_string).collect();
        lines.join("\n").replace(&format!("{}/", folder.path().display()), "")
    })
}

fn hosts(text: &str) -> Vec<Host> {
    load(&[("hosts", text.as_bytes())]).unwrap()
}

fn ids(hosts: &[Host]) -> Vec<&str> {
    hosts.iter().map(|host| host.id.as_str()).collect()
}

/// Each inventory is refused at the given line, with the given words.
#[track_caller]
fn assert_refused(table: &[(&str, u32, &str)]) {
    for (text, line, words) in table {
        let problems = load(&[("hosts", text.as_bytes())]).unwrap_err();
        let as_expected =
            problems.starts_with(&format!("hosts:{line}: ")) && problems.contains(words);
        assert!(as_expected, "{text:?} gave: {problems}");
    }
}
