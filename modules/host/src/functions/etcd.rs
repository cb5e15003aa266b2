//! `etcd.data_owner`: whose data a folder holds, read without starting etcd on it.

use std::fs::File;
use std::io::Read;

use saltmarsh_model::{Failure, Map, Value};

use super::declare::functions;
use super::file::At;
use crate::{Observer, Result};

functions! {
    /// The `member` and `cluster` whose data an etcd folder holds, or none if it holds no data. Not
    /// in Salt.
    "etcd.data_owner": data_owner(&["path"]), ReadsHost(|_| Value::Null);
}

/// The two records that open every log file are far shorter than this.
const OPENING: u64 = 512;
const METADATA_RECORD: u64 = 1;

/// `{member, cluster}`, or null if the folder has no write-ahead log.
fn data_owner(At { path }: At, host: &Observer<'_>) -> Result<Value> {
    let folder = path.join("member/wal");
    if !host.exists(&folder)? {
        return Ok(Value::Null);
    }
    let unreadable = |error| Failure::io(format!("cannot read {}", folder.display()), &error);
    let entries = folder.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let files = entries.map_err(unreadable)?.into_iter().map(|entry| entry.path());
    let Some(log) = files.filter(|file| file.extension().is_some_and(|it| it == "wal")).max()
    else {
        return Err(Failure::new(format!("{} holds no log file", folder.display())));
    };
    let mut opening = Vec::new();
    File::open(&log)
        .and_then(|file| file.take(OPENING).read_to_end(&mut opening))
        .map_err(unreadable)?;
    let (member, cluster) = owner(&opening)
        .ok_or_else(|| Failure::new(format!("{} is not a log of etcd", log.display())))?;
    Ok(Map::new().with("member", member).with("cluster", cluster).into())
}

/// A log is a series of frames: a length, a protobuf record, and padding to eight bytes.
fn owner(mut log: &[u8]) -> Option<(u64, u64)> {
    loop {
        let (frame, rest) = log.split_first_chunk::<8>()?;
        // The top byte tells of the padding.
        let length = usize::try_from(u64::from_le_bytes(*frame) << 8 >> 8).ok()?;
        let mut record = rest.get(..length)?;
        if number_field(&mut record, 1)? == METADATA_RECORD {
            let _checksum = number_field(&mut record, 2)?;
            let (_data_tag, _data_length) = (varint(&mut record)?, varint(&mut record)?);
            return number_field(&mut record, 1).zip(number_field(&mut record, 2));
        }
        log = rest.get(length.next_multiple_of(8)..)?;
    }
}

fn number_field(bytes: &mut &[u8], field: u64) -> Option<u64> {
    (varint(bytes)? == field << 3).then(|| varint(bytes))?
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_is_cut_short_has_no_owner() {
        let checksum = [4, 0, 0, 0, 0, 0, 0, 0x84, 8, 4, 16, 0, 0, 0, 0, 0];
        let metadata = [11, 0, 0, 0, 0, 0, 0, 0x85, 8, 1, 16, 9, 26, 5, 8, 0x81, 1, 16, 7];
        let log = [&checksum[..], &metadata].concat();
        assert_eq!(owner(&log), Some((129, 7)));
        assert!((0..log.len()).all(|length| owner(&log[..length]).is_none()));
        assert_eq!(owner(&[0; 64]).or(owner(&[0xff; 64])), None);
    }
}
