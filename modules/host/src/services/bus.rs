//! Reads units' properties from systemd's own socket, in D-Bus's format.
//!
//! `systemctl show` fetches every property of every unit, which takes longer than all the rest of
//! a run that changes nothing. A D-Bus crate would not fit in the runner, and one call is all we make.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// Only root may connect.
const SOCKET: &str = "/run/systemd/private";
/// After this much silence the question is left to `systemctl`, which can be cancelled.
const BUS_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_MESSAGE: usize = 1 << 20;

const CALL: u8 = 1;
const RETURN: u8 = 2;
const ERROR: u8 = 3;
const PATH: u8 = 1;
const INTERFACE: u8 = 2;
const MEMBER: u8 = 3;
const REPLY_SERIAL: u8 = 5;
const SIGNATURE: u8 = 8;

pub(super) struct Bus {
    stream: BufReader<UnixStream>,
    serial: u32,
}

impl Bus {
    pub fn connect() -> io::Result<Self> {
        let mut stream = UnixStream::connect(SOCKET)?;
        stream.set_read_timeout(Some(BUS_TIMEOUT))?;
        stream.set_write_timeout(Some(BUS_TIMEOUT))?;
        let uid = rustix::process::geteuid().as_raw().to_string();
        let uid: String = uid.bytes().map(|digit| format!("{digit:02x}")).collect();
        // Some versions overlook a call that arrives together with BEGIN, so that goes first.
        stream.write_all(format!("\0AUTH EXTERNAL {uid}\r\nBEGIN\r\n").as_bytes())?;
        let (mut stream, mut answer) = (BufReader::new(stream), String::new());
        stream.read_line(&mut answer)?;
        answer.starts_with("OK ").then_some(Self { stream, serial: 0 }).ok_or_else(garbled)
    }

    /// The values, as `systemctl show` prints them, of properties given with their interfaces.
    /// `None` for one that systemd refuses.
    pub fn properties(
        &mut self,
        unit: &str,
        wanted: &[(&str, &str)],
    ) -> io::Result<Vec<Option<String>>> {
        let (path, first) = (object_path(unit), self.serial + 1);
        let mut calls = Vec::new();
        for (interface, property) in wanted {
            self.serial += 1;
            calls.extend(get_call(self.serial, &path, interface, property));
        }
        self.stream.get_mut().write_all(&calls)?;
        (first..=self.serial).map(|serial| read_reply(&mut self.stream, serial)).collect()
    }
}

fn garbled() -> io::Error {
    ErrorKind::InvalidData.into()
}

fn object_path(unit: &str) -> String {
    let escape = |(at, byte): (usize, u8)| match byte.is_ascii_alphabetic()
        || at > 0 && byte.is_ascii_digit()
    {
        true => char::from(byte).to_string(),
        false => format!("_{byte:02x}"),
    };
    format!(
        "/org/freedesktop/systemd1/unit/{}",
        String::from_iter(unit.bytes().enumerate().map(escape))
    )
}

fn get_call(serial: u32, path: &str, interface: &str, property: &str) -> Vec<u8> {
    let mut body = Vec::new();
    put_text(&mut body, &format!("org.freedesktop.systemd1.{interface}"));
    put_text(&mut body, property);

    let mut fields = vec![SIGNATURE, 1, b'g', 0, 2, b's', b's', 0];
    let texts = [
        (PATH, b'o', path),
        (INTERFACE, b's', "org.freedesktop.DBus.Properties"),
        (MEMBER, b's', "Get"),
    ];
    for (code, kind, text) in texts {
        pad(&mut fields, 8);
        fields.extend([code, 1, kind, 0]);
        put_text(&mut fields, text);
    }

    let mut message = vec![b'l', CALL, 0, 1];
    message.extend([body.len() as u32, serial, fields.len() as u32].map(u32::to_le_bytes).concat());
    message.extend(fields);
    pad(&mut message, 8);
    [message, body].concat()
}

fn pad(bytes: &mut Vec<u8>, alignment: usize) {
    bytes.resize(bytes.len().next_multiple_of(alignment), 0);
}

fn put_text(bytes: &mut Vec<u8>, text: &str) {
    pad(bytes, 4);
    bytes.extend((text.len() as u32).to_le_bytes());
    bytes.extend(text.bytes().chain([0]));
}

/// Passes over signals, which systemd sends to all who are connected.
fn read_reply(stream: &mut impl Read, serial: u32) -> io::Result<Option<String>> {
    loop {
        let mut start = [0; 16];
        stream.read_exact(&mut start)?;
        let length = |at| {
            Cursor { bytes: &start, at }
                .number()
                .map(|length| length as usize)
                .filter(|length| *length <= MAX_MESSAGE && start[0] == b'l')
        };
        let (body_length, fields_length) = length(4).zip(length(12)).ok_or_else(garbled)?;
        let body_start = fields_length.next_multiple_of(8);
        let mut rest = vec![0; body_start + body_length];
        stream.read_exact(&mut rest)?;
        match start[1] {
            RETURN | ERROR if answered(&rest[..fields_length]) != Some(serial) => {
                return Err(garbled());
            }
            RETURN => {
                return Cursor { bytes: &rest, at: body_start }
                    .variant()
                    .map(Some)
                    .ok_or_else(garbled);
            }
            ERROR => return Ok(None),
            _ => {}
        }
    }
}

/// The serial of the call that a reply with these header fields belongs to.
fn answered(fields: &[u8]) -> Option<u32> {
    let mut cursor = Cursor { bytes: fields, at: 0 };
    loop {
        if let (&[REPLY_SERIAL], serial) = (cursor.take(8, 1)?, cursor.variant()?) {
            return serial.parse().ok();
        }
    }
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    fn take(&mut self, alignment: usize, count: usize) -> Option<&'a [u8]> {
        let start = self.at.next_multiple_of(alignment);
        self.at = start.checked_add(count)?;
        self.bytes.get(start..self.at)
    }

    fn number(&mut self) -> Option<u32> {
        self.take(4, 4)?.try_into().ok().map(u32::from_le_bytes)
    }

    fn text(&mut self, length: usize) -> Option<&'a str> {
        str::from_utf8(self.take(1, length.checked_add(1)?)?.strip_suffix(b"\0")?).ok()
    }

    fn signature(&mut self) -> Option<&'a str> {
        let length = *self.take(1, 1)?.first()?;
        self.text(length.into())
    }

    fn variant(&mut self) -> Option<String> {
        Some(match self.signature()? {
            "s" | "o" => self.number().and_then(|length| self.text(length as usize))?.into(),
            "g" => self.signature()?.into(),
            "u" => self.number()?.to_string(),
            "b" => if self.number()? == 0 { "no" } else { "yes" }.into(),
            "as" => {
                let length = self.number()? as usize;
                let (end, mut texts) = (self.at.checked_add(length)?, Vec::new());
                while self.at < end {
                    texts.push(self.number().and_then(|length| self.text(length as usize))?);
                }
                texts.join(" ")
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(kind: u8, answers: u8, body: &[u8]) -> Vec<u8> {
        let start = [b'l', kind, 0, 1, body.len() as u8, 0, 0, 0, 9, 0, 0, 0, 16, 0, 0, 0];
        let fields = [8, 1, b'g', 0, 1, b'v', 0, 0, 5, 1, b'u', 0, answers, 0, 0, 0];
        [&start, &fields, body].concat()
    }

    #[test]
    fn a_units_name_is_escaped_as_systemd_does() {
        assert!(
            object_path(r"9a-b@c\x2d1.service").ends_with("/unit/_39a_2db_40c_5cx2d1_2eservice")
        );
    }

    #[test]
    fn replies_are_read_past_signals() {
        let bytes = [
            message(4, 0, b"a signal"),
            message(RETURN, 1, b"\x01s\0\0\x06\0\0\0active\0"),
            message(ERROR, 2, b""),
            message(RETURN, 3, b"\x01b\0\0\x01\0\0\0"),
        ]
        .concat();
        let mut stream = bytes.as_slice();
        let values = [1, 2, 3].map(|serial| read_reply(&mut stream, serial).unwrap());
        assert_eq!(values, [Some("active".into()), None, Some("yes".into())]);
    }

    #[test]
    fn a_reply_that_is_cut_short_or_answers_another_call_is_an_error() {
        let whole = message(RETURN, 1, b"\x01s\0\0\x06\0\0\0active\0");
        assert!((0..whole.len()).all(|length| read_reply(&mut &whole[..length], 1).is_err()));
        assert!(read_reply(&mut whole.as_slice(), 2).is_err());
        assert!(
            read_reply(&mut message(RETURN, 1, b"\x01s\0\0\xff\xff\xff\xff").as_slice(), 1)
                .is_err()
        );
    }
}
