//! `init`: a working project to start from.

mod from_salt;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use saltmarsh_model::Diagnostic;

use super::CommandError;
use crate::arguments::Settings;
use crate::config;
use crate::exit::Exit;
use crate::output::{Output, Style};

macro_rules! starter {
    ($($path:literal),*) => {
        [$(($path, include_str!(concat!("../../starter/", $path)))),*]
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

const NO_ROSTER: &str = "The master has no roster. List your minions in `roster`, with their ids:
  web1:
    host: web1.example.org";

const AFTER_MIGRATION: &str = "Next:
  saltmarsh check              see which hosts can run, without touching one
  saltmarsh plan highstate     see what would change; on hosts that Salt keeps, little should";

pub fn run(folder: &Path, output: &Output) -> Result<Exit, CommandError> {
    write(folder, &FILES, output)?;
    output.message(output.text().end_line().block(0, Style::Plain, NEXT_STEPS));
    Ok(Exit::Done)
}

pub fn from_salt(salt: &Path, folder: &Path, output: &Output) -> Result<Exit, CommandError> {
    let migration = from_salt::migrate(salt)?;
    write(folder, &[(config::FILE, &migration.config)], output)?;
    let mut text = output.text();
    if !migration.left.is_empty() {
        text.end_line().put(Style::Wait, "Not carried over:").end_line();
        text.block(2, Style::Plain, &migration.left.join("\n"));
    }
    if !migration.unneeded.is_empty() {
        let unneeded = format!("Not needed without a daemon: {}", migration.unneeded.join(", "));
        text.end_line().block(0, Style::Faint, &unneeded);
    }
    if !migration.has_inventory {
        text.end_line().block(0, Style::Wait, NO_ROSTER);
    }
    output.message(text.end_line().block(0, Style::Plain, AFTER_MIGRATION));
    // A setting may have a value that we lack. Its fault then points into the new file.
    config::complete(Settings { config: Some(folder.join(config::FILE)), ..Settings::default() })?;
    Ok(Exit::Done)
}

fn write(folder: &Path, files: &[(&str, &str)], output: &Output) -> Result<(), CommandError> {
    if let Some(taken) =
        files.iter().map(|(name, _)| folder.join(name)).find(|path| path.symlink_metadata().is_ok())
    {
        let fault = Diagnostic::error(format!(
            "{} already exists, so nothing was written",
            taken.display()
        ));
        return Err(fault.help("name a new folder: saltmarsh init FOLDER").into());
    }
    for (name, contents) in files {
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
    Ok(())
}
