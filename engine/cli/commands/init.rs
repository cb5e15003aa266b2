//! `init`: a small working project to start from.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use saltmarsh_model::Diagnostic;

use super::CommandError;
use crate::exit::Exit;
use crate::output::{Output, Style};

macro_rules! starter {
    ($($path:literal),*) => {
        [$(($path, include_str!(concat!("../starter/", $path)))),*]
    };
}

const FILES: [(&str, &str); 7] = starter!(
    "saltmarsh.yaml",
    "roster",
    "states/top.sls",
    "states/hello/init.sls",
    "states/hello/files/greeting.jinja",
    "pillar/top.sls",
    "pillar/hello.sls"
);

const NEXT_STEPS: &str = "Put your hosts in `roster`, and then:
  saltmarsh check              find mistakes, without touching a host
  saltmarsh plan highstate     see what would change (add --local to try it on this machine)
  saltmarsh apply highstate    change it";

pub fn run(folder: &Path, output: &Output) -> Result<Exit, CommandError> {
    if let Some(taken) =
        FILES.iter().map(|(name, _)| folder.join(name)).find(|path| path.symlink_metadata().is_ok())
    {
        let fault = Diagnostic::error(format!(
            "{} already exists, so nothing was written",
            taken.display()
        ));
        return Err(fault.help("name a new folder: saltmarsh init FOLDER").into());
    }
    for (name, contents) in FILES {
        let path = folder.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| {
            OpenOptions::new()
                .write(true)
                .create_new(true)
                .open(&path)?
                .write_all(contents.as_bytes())
        });
        written.map_err(|error| {
            Diagnostic::error(format!("cannot write {}: {error}", path.display()))
        })?;
        output.result(
            output
                .text()
                .plain(&path.strip_prefix(".").unwrap_or(&path).display().to_string())
                .end_line(),
        );
    }
    output.message(output.text().end_line().block(0, Style::Plain, NEXT_STEPS));
    Ok(Exit::Done)
}
