//! `lock`: pins the gitfs remotes to what they have now.

use super::CommandError;
use crate::arguments::Settings;
use crate::exit::Exit;
use crate::output::Output;
use crate::{config, places};

pub fn run(flags: Settings, output: &Output) -> Result<Exit, CommandError> {
    let master = config::complete(flags)?.master;
    let moves = master.update_lock(&places::state_folder()?, output.secrets())?;
    let mut text = output.text();
    for line in &moves {
        text.plain(line).end_line();
    }
    if moves.is_empty() {
        text.plain("no pin has moved").end_line();
    }
    output.result(&text);
    Ok(Exit::Done)
}
