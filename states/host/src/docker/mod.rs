//! `docker_container.*`, `docker_image.*` and `docker_network.*`, through the `docker` program.

pub mod container;
pub mod image;
pub mod network;
pub mod run;
pub mod stopped;

mod configuration;
mod endpoint;
mod options;
mod values;

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::Failure;
use serde_json::Value as Json;

/// As docker's messages put it, in lower case.
const ABSENT: [&str; 3] = ["no such", "not found", "not known"];

fn docker(arguments: &[&str]) -> Command {
    Command::system("docker").args(arguments)
}

fn subject(kind: &str, name: &str) -> String {
    format!("docker {kind} {name}")
}

/// A container, an image or a network. One that a dry run has only planned is `Json::Null`.
fn inspect(kind: &str, name: &str, host: &Observer<'_>) -> Result<Option<Json>> {
    host.setting(&subject(kind, name), || {
        let output = host.probe(&docker(&[kind, "inspect", "--", name]))?;
        if !output.success() {
            let complaint = output.complaint();
            let says = |words: &str| complaint.to_lowercase().contains(words);
            return match ABSENT.iter().any(|it| says(it)) && !says("connect") {
                true => Ok(None),
                // An earlier state may start the daemon.
                false => Err(Failure::missing(complaint)),
            };
        }
        let found: Vec<Json> = serde_json::from_slice(&output.stdout)
            .map_err(|error| Failure::new(format!("cannot read docker's answer: {error}")))?;
        // docker also answers to the start of an id, and `db` or `cafe` may be one.
        let is_named =
            |it: &Json| kind == "image" || text(it, "/Name").trim_start_matches('/') == name;
        Ok(found.into_iter().find(is_named))
    })
}

/// The text at a JSON pointer, or nothing.
fn text<'a>(json: &'a Json, pointer: &str) -> &'a str {
    json.pointer(pointer).and_then(Json::as_str).unwrap_or_default()
}

fn is_set(json: &Json, pointer: &str) -> bool {
    json.pointer(pointer).and_then(Json::as_bool).unwrap_or_default()
}

fn list<'a>(json: &'a Json, pointer: &str) -> &'a [Json] {
    json.pointer(pointer).and_then(Json::as_array).map_or(&[], Vec::as_slice)
}

fn entries<'a>(
    json: &'a Json,
    pointer: &str,
) -> impl Iterator<Item = (&'a String, &'a Json)> + use<'a> {
    json.pointer(pointer).and_then(Json::as_object).into_iter().flatten()
}
