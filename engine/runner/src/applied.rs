//! The saved plans that have been applied to this host, so that no controller can replay one.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::store;

const FILE: &str = "applied-plans";
const HEADING: &str = "saltmarsh applied plans, version 1";
const REMEMBERED: usize = 1000;

pub fn contains(folder: &Path, plan: &str) -> Result<bool, String> {
    Ok(read(folder)?.iter().any(|known| known == plan))
}

pub fn add(folder: &Path, plan: &str) -> Result<(), String> {
    let mut plans = read(folder)?;
    plans.push(plan.to_owned());
    let text =
        format!("{HEADING}\n{}\n", plans[plans.len().saturating_sub(REMEMBERED)..].join("\n"));
    store::replace(folder, FILE, text.as_bytes())
        .map_err(|error| format!("cannot note the plan as applied: {error}"))
}

fn read(folder: &Path) -> Result<Vec<String>, String> {
    let path = folder.join(FILE);
    match fs::read_to_string(&path) {
        Ok(text) if text.lines().next() == Some(HEADING) => {
            Ok(text.lines().skip(1).map(str::to_owned).collect())
        }
        Ok(_) => Err(format!("{} is damaged, or from a newer saltmarsh", path.display())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}
