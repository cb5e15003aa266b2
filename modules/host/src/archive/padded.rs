//! Compressed streams that follow each other, and may end in zeros: bsdtar pads what it writes to
//! a pipe.

use std::io::{self, BufRead, Read};

pub(super) struct Padded<R, D> {
    /// `None` after the last stream.
    decoder: Option<D>,
    open: fn(R) -> D,
    close: fn(D) -> R,
}

impl<R, D> Padded<R, D> {
    pub fn new(input: R, open: fn(R) -> D, close: fn(D) -> R) -> Self {
        Self { decoder: Some(open(input)), open, close }
    }
}

impl<R: BufRead, D: Read> Read for Padded<R, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = self.decoder.as_mut().filter(|_| !buffer.is_empty()) {
            if let count @ 1.. = decoder.read(buffer)? {
                return Ok(count);
            }
            if let Some(mut input) = self.decoder.take().map(self.close)
                && input.fill_buf()?.first().is_some_and(|byte| *byte != 0)
            {
                self.decoder = Some((self.open)(input));
            }
        }
        Ok(0)
    }
}
