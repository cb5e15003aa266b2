//! The controller's half of `bootstrap.sh`: skips to our marker, and uploads the runner if asked.

use std::io::Read;
use std::time::Duration;

use saltmarsh_model::wire::{CONTROLLER_SILENCE_TIMEOUT, Greeting, MARKER};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::frames::read_frame;
use super::stderr::LastWords;
use super::sudo::Sudo;
use super::system::{RunnerImage, System};
use crate::HostProblem;
use crate::inventory::Access;
use crate::stopwatch::Stopwatch;

const UPLOAD_TIMEOUT: Duration = Duration::from_secs(180);
const MAX_LINE: u64 = 64 * 1024;

pub enum BootstrapError {
    Problem(HostProblem),
    /// The stream ended before the greeting; standard error says why.
    Ended,
}

/// The line for the host's login shell.
pub fn command_line(
    system: &System,
    access: &Access,
    sudo: &Sudo,
    prelude: &str,
    force_upload: bool,
) -> String {
    let (script, prelude) = (one_line(include_str!("bootstrap.sh")), one_line(prelude));
    let name = format!("runner-{}", system.runner_hash);
    let upload = if force_upload { "always" } else { "if-missing" };
    let folder = access.runner_folder.as_deref().unwrap_or_default();
    let words = ["sh", "-c", &prelude, "saltmarsh"].into_iter().filter(|_| !prelude.is_empty());
    let words = words.chain(sudo.words.iter().map(String::as_str));
    let words = words.chain(["sh", "-c", &script, "saltmarsh", MARKER, &name, upload, folder]);
    words.fold("exec".to_owned(), |line, word| format!("{line} '{}'", word.replace('\'', r"'\''")))
}

fn one_line(script: &str) -> String {
    let lines = script.lines().map(str::trim);
    lines.filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join(" ")
}

/// Whatever a banner or a profile prints on the way is kept in `skipped`.
pub async fn greet(
    host: &str,
    input: &mut (impl AsyncBufRead + Unpin),
    output: &mut (impl AsyncWrite + Unpin),
    runners: &[RunnerImage],
    sudo: &Sudo,
    skipped: &LastWords,
) -> Result<Greeting, BootstrapError> {
    let mut password = sudo.password.as_ref();
    let mut allowed = CONTROLLER_SILENCE_TIMEOUT;
    // The upload is over when the host next speaks.
    let mut _upload = None;
    loop {
        let message = timeout(allowed, next_message(input, skipped)).await;
        let message = message.map_err(|_| silent(skipped))?.ok_or(BootstrapError::Ended)?;
        let (word, rest) = message.split_once(' ').unwrap_or((&message, ""));
        let elsewhere = "set `thin_dir` in the inventory to a folder that can hold a program";
        let (cause, remedy) = match word {
            "ready" => return read_frame(input).await.map_err(|_| BootstrapError::Ended),
            "send" => {
                _upload = Some(Stopwatch::for_host(host, "upload"));
                let upload = package(rest, runners).map_err(BootstrapError::Problem)?;
                let sent = timeout(UPLOAD_TIMEOUT, output.write_all(&upload)).await;
                // If the host stopped reading, its next message says why.
                let _ = sent.map_err(|_| silent(skipped))?;
                allowed = UPLOAD_TIMEOUT;
                continue;
            }
            "password" => match password.take() {
                Some(password) => {
                    output
                        .write_all(format!("{password}\n").as_bytes())
                        .await
                        .map_err(|_| BootstrapError::Ended)?;
                    continue;
                }
                None => ("sudo refused the password".to_owned(), "check it; it is not tried twice"),
            },
            "homeless" => (format!("there is no place for the runner: {rest}"), elsewhere),
            _ => (format!("the runner could not be written to {rest}"), "free some space there"),
        };
        return Err(BootstrapError::Problem(HostProblem::unreachable(cause, remedy)));
    }
}

async fn next_message(
    input: &mut (impl AsyncBufRead + Unpin),
    skipped: &LastWords,
) -> Option<String> {
    loop {
        let mut line = Vec::new();
        (&mut *input).take(MAX_LINE).read_until(b'\n', &mut line).await.ok().filter(|n| *n > 0)?;
        match line.strip_prefix(MARKER.as_bytes()) {
            Some(message) => return Some(String::from_utf8_lossy(message).trim().to_owned()),
            None => skipped.push(&line),
        }
    }
}

fn silent(skipped: &LastWords) -> BootstrapError {
    let said =
        skipped.last_line().map(|line| format!("; it last said: {line}")).unwrap_or_default();
    BootstrapError::Problem(HostProblem::unreachable(
        format!("the login shell did not start our command in time{said}"),
        "make sure that the shell's profile does not wait for input",
    ))
}

/// The answer to `send PACKING SYSTEM MACHINE`: a line with two sizes, then the runner.
fn package(request: &str, runners: &[RunnerImage]) -> Result<Vec<u8>, HostProblem> {
    let (packing, platform) = request.split_once(' ').unwrap_or_default();
    let image = runners.iter().find(|image| platform == format!("Linux {}", image.machine));
    let image = image.ok_or_else(|| {
        let have: Vec<&str> = runners.iter().map(|image| image.machine).collect();
        HostProblem::unreachable(
            format!(
                "it is {platform}, and this saltmarsh has runners for Linux on {}",
                have.join(", ")
            ),
            "use a release archive, or build with SALTMARSH_RUNNER_TARGETS naming its Rust target",
        )
    })?;
    let mut plain = Vec::new();
    let (bytes, size) = match (packing, image.gzip.last_chunk()) {
        // A gzip file ends with its unpacked size.
        ("gzip", Some(size)) => (image.gzip, u32::from_le_bytes(*size) as usize),
        _ => {
            flate2::read::GzDecoder::new(image.gzip).read_to_end(&mut plain).map_err(|error| {
                HostProblem::unreachable(
                    format!("our runner is damaged: {error}"),
                    "reinstall saltmarsh",
                )
            })?;
            (plain.as_slice(), plain.len())
        }
    };
    Ok([format!("{} {size}\n", bytes.len()).as_bytes(), bytes].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_script_survives_any_login_shell() {
        for script in [include_str!("bootstrap.sh"), include_str!("same_groups.sh")] {
            assert!(!one_line(script).contains(['\'', '\\', '!']), "{script}");
        }
    }

    #[test]
    fn a_machine_without_a_runner_is_told_what_to_do() {
        let problem =
            package("gzip Linux riscv64", &[RunnerImage { machine: "x86_64", gzip: &[] }]);
        let problem = problem.unwrap_err().to_string();
        assert!(problem.contains("Linux riscv64") && problem.contains("SALTMARSH_RUNNER_TARGETS"));
    }
}
