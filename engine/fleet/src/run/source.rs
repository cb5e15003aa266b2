//! Reads a source for a state in the controller, by the rules of `file.managed`.

use saltmarsh_host_states::WrittenFile;
use saltmarsh_model::wire::Piece;
use saltmarsh_model::{Failure, Map};
use saltmarsh_network_modules::{RemoteObserver, Result};

use super::remote::RemoteHost;
use super::supply::no_such_step;
use crate::hosts::files::PIECE;

const FUNCTION: &str = "file.managed";
const LARGEST: u64 = 64 << 20;

pub async fn read(host: &RemoteHost, arguments: Map) -> Result<Vec<u8>> {
    // Nothing is written. A folder never has the source's hash, so no download is skipped.
    let arguments = arguments.with("name", "/");
    let supplied = host.supply(FUNCTION, arguments.clone()).await?;
    let file = WrittenFile::of(FUNCTION, &arguments, &supplied)?.pop();
    let file = file.ok_or_else(|| Failure::new("`source` is empty"))?;
    for path in &file.on_host {
        let Some(contents) = host.read_file(path).await? else { continue };
        // Only the host checks the hash of its own file, as it would to copy it onto itself.
        let onto_itself = arguments.with("name", path.display().to_string());
        host.forecast(FUNCTION, onto_itself.with("show_changes", false)).await?;
        return Ok(contents);
    }
    let Some(blob) = file.held else {
        let paths = Vec::from_iter(file.on_host.iter().map(|path| path.to_string_lossy()));
        return Err(Failure::missing(format!("the source {} does not exist", paths.join(" or "))));
    };
    if blob.size > LARGEST {
        return Err(Failure::new("the source is over 64 MiB"));
    }
    let prepared = host.job.hosts[host.state.host].prepared.clone().ok_or_else(no_such_step)?;
    if let Some(file) = prepared.contents.host_file(blob.digest) {
        let mut contents = Vec::new();
        for offset in (0..blob.size).step_by(PIECE as usize) {
            contents.extend(file.piece(offset, PIECE.min(blob.size - offset)).await?);
        }
        return Ok(contents);
    }
    prepared.contents.read(Piece { digest: blob.digest, offset: 0, length: blob.size })
}
