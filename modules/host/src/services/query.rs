//! Asks systemd about units.

use std::collections::{BTreeSet, HashMap};

use super::bus::Bus;
use super::{Unit, files, systemctl};
use crate::process::Command;
use crate::{Observer, Result};

const PROPERTIES: [&str; 8] = [
    "LoadState",
    "ActiveState",
    RESULT,
    "UnitFileState",
    "NeedDaemonReload",
    "FragmentPath",
    "DropInPaths",
    "TriggeredBy",
];
/// The one property that belongs to a type of unit, and that some types lack.
const RESULT: &str = "Result";
const TYPES: [&str; 11] = [
    "automount",
    "device",
    "mount",
    "path",
    "scope",
    "service",
    "slice",
    "socket",
    "swap",
    "target",
    "timer",
];

/// `systemctl` would read anything else as a pattern or a path.
pub fn is_unit_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || ":-_.@\\".contains(c);
    !name.is_empty() && name.chars().all(allowed)
}

pub(super) fn full_name(name: &str) -> String {
    match name.rsplit_once('.') {
        Some((_, kind)) if TYPES.contains(&kind) => name.to_owned(),
        _ => format!("{name}.service"),
    }
}

pub(super) fn is_template(full_name: &str) -> bool {
    full_name.contains("@.")
}

/// Nothing, if any of them cannot be shown: each is then asked for alone, and fails alone.
pub(super) fn show_all(
    names: BTreeSet<String>,
    host: &Observer<'_>,
) -> Result<HashMap<String, Unit>> {
    if let Ok(mut bus) = Bus::connect()
        && let Some(units) =
            names.iter().map(|name| Some((name.clone(), ask(&mut bus, name)?))).collect()
    {
        return Ok(units);
    }
    let output = host.probe(&show().args(&names))?;
    let units: Vec<Unit> = output.stdout_text().split("\n\n").map(parse).collect();
    let complete = output.success() && units.len() == names.len();
    Ok(names.into_iter().zip(units).filter(|_| complete).collect())
}

pub(super) fn show_one(name: &str, host: &Observer<'_>) -> Result<Unit> {
    if is_template(name) {
        let enablement = enablement(name, host)?;
        let exists = !matches!(enablement.as_str(), "" | "not-found");
        return Ok(Unit { exists, activity: "inactive".into(), enablement, ..Unit::default() });
    }
    if let Some(unit) = ask_socket(name) {
        return Ok(unit);
    }
    Ok(parse(&show().arg(name).run_checked(host.attempt)?.stdout_text()))
}

pub(super) fn ask_socket(name: &str) -> Option<Unit> {
    ask(&mut Bus::connect().ok()?, name)
}

/// `None` leaves the question, and the wording of any error, to `systemctl`.
fn ask(bus: &mut Bus, name: &str) -> Option<Unit> {
    let mut kind = name.rsplit('.').next()?.to_owned();
    kind.get_mut(..1)?.make_ascii_uppercase();
    let wanted = PROPERTIES.map(|name| (if name == RESULT { &kind } else { "Unit" }, name));
    let mut unit = Unit::default();
    for (name, value) in PROPERTIES.into_iter().zip(bus.properties(name, &wanted).ok()?) {
        set(&mut unit, name, &value.or((name == RESULT).then(String::new))?);
    }
    Some(unit)
}

/// Adds what `show` does not know.
pub(super) fn complete(name: &str, mut unit: Unit, host: &Observer<'_>) -> Result<Unit> {
    if unit.enablement == "generated" {
        // An init script, which only its own tools can answer for.
        unit.enablement = enablement(name, host)?;
    }
    let can_be_enabled = |text: &[u8]| String::from_utf8_lossy(text).contains("[Install]");
    if unit.is_enabled_until_boot() && unit.file.is_some() {
        // Such as systemd-remount-fs, which a generator links at each boot.
        let mut texts = unit.file.iter().chain(&unit.drop_ins).map(std::fs::read);
        if texts.all(|text| text.is_ok_and(|text| !can_be_enabled(&text))) {
            unit.enablement = "static".into();
        }
    }
    if unit.exists {
        return Ok(unit);
    }
    // A file that systemd has not read yet, or that a dry run has only planned.
    for path in files::candidates(name) {
        if let Ok(Some(text)) = host.read_file(&path) {
            let enablement = if can_be_enabled(&text) { "disabled" } else { "static" }.into();
            return Ok(Unit { exists: true, outdated: true, enablement, ..unit });
        }
    }
    Ok(unit)
}

fn show() -> Command {
    systemctl().args(["show", "--property", &PROPERTIES.join(","), "--"])
}

pub(super) fn enablement(name: &str, host: &Observer<'_>) -> Result<String> {
    // It reads the links themselves.
    Ok(systemctl().args(["is-enabled", "--", name]).run_before_reload(host.attempt)?.stdout_text())
}

fn parse(properties: &str) -> Unit {
    let mut unit = Unit::default();
    for (name, value) in properties.lines().filter_map(|line| line.split_once('=')) {
        set(&mut unit, name, value);
    }
    unit
}

fn set(unit: &mut Unit, property: &str, value: &str) {
    match property {
        "LoadState" => unit.exists = value != "not-found",
        "ActiveState" => unit.activity = value.into(),
        RESULT => unit.result = value.into(),
        "UnitFileState" => unit.enablement = value.into(),
        "NeedDaemonReload" => unit.outdated = value == "yes",
        "FragmentPath" => unit.file = (!value.is_empty()).then(|| value.into()),
        "DropInPaths" => unit.drop_ins = value.split_whitespace().map(Into::into).collect(),
        "TriggeredBy" => unit.triggers = value.split_whitespace().map(Into::into).collect(),
        _ => {}
    }
}
