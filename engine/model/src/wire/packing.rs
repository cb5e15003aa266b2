//! Compresses programs and batches of notices. TCP starts slowly, so bytes cost round trips.

use std::io;
use std::ops::RangeInclusive;

use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::{decompress_to_vec, decompress_to_vec_with_limit};

use super::FromRunner;
use super::frames::{decode, garbled};

/// Set in the length of a runner's frame that holds other frames, deflated.
pub const PACKED: u32 = 1 << 31;
/// The quickest there is.
const EFFORT: u8 = 1;
/// The sizes of a batch that is worth packing, and that the controller agrees to unpack.
const PACKED_SIZES: RangeInclusive<usize> = 4096..=512 * 1024;

/// Makes one smaller frame of a runner's many, where that pays.
pub fn pack(frames: Vec<u8>) -> Vec<u8> {
    if !PACKED_SIZES.contains(&frames.len()) {
        return frames;
    }
    let body = compress_to_vec(&frames, EFFORT);
    [&(body.len() as u32 | PACKED).to_le_bytes(), body.as_slice()].concat()
}

pub fn unpack(body: &[u8]) -> io::Result<Vec<FromRunner>> {
    let frames = decompress_to_vec_with_limit(body, *PACKED_SIZES.end()).map_err(garbled)?;
    let (mut rest, mut messages) = (frames.as_slice(), Vec::new());
    while let Some((length, more)) = rest.split_first_chunk() {
        let (body, more) = more
            .split_at_checked(u32::from_le_bytes(*length) as usize)
            .ok_or_else(|| garbled(()))?;
        messages.push(decode(body)?);
        rest = more;
    }
    rest.is_empty().then_some(messages).ok_or_else(|| garbled(()))
}

/// For serde's `with`.
///
/// A file's hash is both in its step and among the expected contents. Deflate sees a repeat only
/// within 32 KiB, so each step is followed by its share of those.
pub(super) mod program {
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    use super::*;
    use crate::program::{Expected, Program, Step};
    use crate::wire::ByteBuf;

    pub fn serialize<S: Serializer>(program: &Program, out: S) -> Result<S::Ok, S::Error> {
        let Program { mode, holder, keep_lock, plan, steps, finished, expected } = program;
        let start = |step: usize| step * expected.len() / steps.len();
        let with_share = |(at, step)| (step, &expected[start(at)..start(at + 1)]);
        let steps = Vec::from_iter(steps.iter().enumerate().map(with_share));
        let plain = postcard::to_stdvec(&(mode, holder, keep_lock, plan, finished, steps));
        out.serialize_bytes(&compress_to_vec(&plain.map_err(ser::Error::custom)?, EFFORT))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Program, D::Error> {
        let plain = decompress_to_vec(&ByteBuf::deserialize(input)?).map_err(de::Error::custom)?;
        let (mode, holder, keep_lock, plan, finished, steps): (
            _,
            _,
            _,
            _,
            _,
            Vec<(Step, Vec<Expected>)>,
        ) = decode(&plain).map_err(de::Error::custom)?;
        let (steps, shares): (_, Vec<_>) = steps.into_iter().unzip();
        let expected = shares.into_iter().flatten().collect();
        Ok(Program { mode, holder, keep_lock, plan, steps, finished, expected })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::program::{Expected, Flow, Mode, Program, Step, Supply, Task};
    use crate::wire::{Notice, ToRunner, encode, read};
    use crate::{Blob, Map};

    #[test]
    fn a_packed_batch_is_smaller_and_comes_out_whole() {
        let mut frames = Vec::new();
        for step in 0..2000 {
            let notice = Notice::Progress { step, text: "waiting for the port".into() };
            encode(&FromRunner::Notice(notice), &mut frames).unwrap();
        }
        let packed = pack(frames.clone());
        assert!(packed.len() < frames.len() / 4);
        let mut again = Vec::new();
        unpack(&packed[4..])
            .unwrap()
            .iter()
            .for_each(|message| encode(message, &mut again).unwrap());
        assert_eq!(again, frames);
    }

    #[test]
    fn a_batch_that_is_too_large_or_cut_short_is_refused() {
        let heartbeat = [1, 0, 0, 0, 0];
        assert_eq!(unpack(&compress_to_vec(&heartbeat, EFFORT)).unwrap().len(), 1);
        for frames in [heartbeat.repeat(200_000), heartbeat[..4].to_vec(), heartbeat[..2].to_vec()]
        {
            assert!(unpack(&compress_to_vec(&frames, EFFORT)).is_err());
        }
    }

    #[test]
    fn a_program_comes_out_whole_and_pays_for_each_hash_once() {
        let blob = |number: usize| Blob::of(&number.to_le_bytes());
        let step = |number: usize| Step {
            id: number.to_string(),
            identity: String::new(),
            flow: Flow::default(),
            task: Task {
                function: "file.managed".into(),
                arguments: Map::new(),
                supply: Supply::Ready(blob(number).digest.0.to_vec()),
                timeout: Duration::ZERO,
                retry: None,
                guards: None,
            },
            watchers: Vec::new(),
            owed: None,
            awaited: false,
            promise: None,
        };
        for (steps, files) in [(0, 0), (7, 0), (7, 3), (3, 7), (1000, 1000)] {
            let sent = ToRunner::Run(Program {
                mode: Mode::Apply,
                holder: Some("ann".into()),
                keep_lock: true,
                plan: None,
                steps: (0..steps).map(step).collect(),
                finished: Vec::new(),
                expected: (0..files).map(|it| Expected { blob: blob(it), path: None }).collect(),
            });
            let mut frame = Vec::new();
            encode(&sent, &mut frame).unwrap();
            let received: ToRunner = read(frame.as_slice(), &mut Vec::new()).unwrap();
            assert_eq!(format!("{received:?}"), format!("{sent:?}"));
            assert!(frame.len() < 500 + steps * 2 * 32, "{} bytes", frame.len());
        }
    }
}
