//! Follows docs/tutorial.md on lab hosts.
//!
//! A `yaml` or `jinja` block is a file, which its first line names. A `console` block has commands
//! after `$ `, each followed by all that it prints. There, `...` stands for any text within a line,
//! and a line of only `...` for any lines.

use std::path::PathBuf;

use crate::support::{Invocation, Lab, Project, repository};

/// A shell in which the addresses of the page lead to the lab's hosts.
struct Reader {
    lab: Lab,
    home: Project,
    folder: PathBuf,
    last_exit: i32,
}

impl Reader {
    fn new(lab: Lab) -> Self {
        let home = Project::new();
        let config = std::fs::read_to_string(lab.path("ssh_config")).unwrap();
        home.write("ssh_config", &config.replace("Host h", "Host 192.0.2.1"));
        let ssh = format!("/usr/bin/ssh -F {}", home.path("ssh_config").display());
        home.write_executable("bin/ssh", &format!("#!/bin/sh\nexec {ssh} \"$@\"\n"));
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_saltmarsh"), home.path("bin/saltmarsh"))
            .unwrap();
        Self { folder: home.path("home"), lab, home, last_exit: 0 }
    }

    fn write(&self, block: &str) {
        let first = block.lines().next().unwrap();
        let path = self.folder.join(first.strip_prefix("# ").expect("the block names no file"));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, block).unwrap();
    }

    /// Gives both outputs, in the order in which a terminal would show them.
    fn run(&mut self, command: &str) -> String {
        if let Some(folder) = command.strip_prefix("cd ") {
            self.folder.push(folder);
            return String::new();
        }
        let script = format!("exec 2>&1; (exit {}); {command}", self.last_exit);
        let shell = Invocation::new("sh").args(["-c", &script]).in_folder(&self.folder);
        let path = format!("{}:/usr/sbin:/usr/bin:/sbin:/bin", self.home.path("bin").display());
        let shell = shell.env("PATH", path).env("HOME", self.home.path("home"));
        let finished = self.lab.on_controller(shell).run();
        self.last_exit = finished.status.code().unwrap();
        finished.stdout
    }
}

fn line_fits(shown: &str, line: &str) -> bool {
    let Some((start, rest)) = shown.split_once("...") else { return shown == line };
    let Some(line) = line.strip_prefix(start) else { return false };
    (0..=line.len()).filter_map(|at| line.get(at..)).any(|end| line_fits(rest, end))
}

fn fits(shown: &[&str], printed: &[&str]) -> bool {
    match (shown, printed) {
        ([gap, rest @ ..], _) if gap.trim() == "..." => {
            (0..=printed.len()).any(|at| fits(rest, &printed[at..]))
        }
        ([first, rest @ ..], [line, more @ ..]) => line_fits(first, line) && fits(rest, more),
        _ => shown.is_empty() && printed.is_empty(),
    }
}

fn lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect()
}

#[test]
fn only_dots_stand_for_other_output() {
    let printed = ["web1", "  took 2s", "done"];
    for shown in ["web1\n  took ...s\ndone", "web1\n...", "...\nweb1\n...\ndone\n..."] {
        assert!(fits(&lines(shown), &printed), "{shown}");
    }
    for shown in ["", "web1\ndone", "web\n...", "...\n  took ...m\n...", "...\ndone\nweb1"] {
        assert!(!fits(&lines(shown), &printed), "{shown}");
    }
}

#[test]
fn each_command_prints_what_the_page_shows() {
    let Some(lab) = Lab::with_systemd(3) else { return };
    lab.stock(&["nginx"]);
    let mut reader = Reader::new(lab);
    let mut failures = Vec::new();
    let page = std::fs::read_to_string(repository("docs/tutorial.md")).unwrap();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("yaml" | "jinja", file) => reader.write(file),
            ("console", session) => {
                for exchange in format!("\n{session}").split("\n$ ").skip(1) {
                    let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
                    let printed = reader.run(command);
                    assert!(
                        fits(&lines(shown), &lines(&printed)),
                        "$ {command}\n--- the page shows\n{shown}\n--- it printed\n{printed}"
                    );
                    let is_plan = command.starts_with("saltmarsh plan ");
                    if reader.last_exit != 0 && !(is_plan && reader.last_exit == 2) {
                        failures.push((command.to_owned(), reader.last_exit));
                    }
                }
            }
            (language, _) => panic!("nothing checks a block of {language:?}"),
        }
    }
    // The page ships a bad release twice.
    let failed = ("saltmarsh apply highstate".to_owned(), 1);
    let undone = ("saltmarsh apply highstate --on-failure undo".to_owned(), 1);
    assert_eq!(failures, [failed, undone]);
    reader.lab.assert_clean();
}
