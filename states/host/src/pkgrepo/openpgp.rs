//! Just enough of OpenPGP to store public keys and to tell which they are (RFC 9580).

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use saltmarsh_host_modules::files::Algorithm;
use saltmarsh_model::Failure;

const PUBLIC_KEY: u8 = 6;
const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const END: &str = "-----END PGP PUBLIC KEY BLOCK-----";

/// A primary key, with the packets that belong to it.
pub struct Key {
    /// In lower case.
    pub fingerprint: String,
    pub packets: Vec<u8>,
}

/// The keys in a keyring, armored or not. `None` if it is something else.
pub fn read(file: &[u8]) -> Option<Vec<Key>> {
    let binary = if file.first()? & 0x80 == 0 {
        dearmor(std::str::from_utf8(file).ok()?)?
    } else {
        file.to_vec()
    };
    let (mut rest, mut keys) = (binary.as_slice(), Vec::<Key>::new());
    while !rest.is_empty() {
        let (tag, header, length) = header(rest)?;
        let (packet, after) = rest.split_at_checked(header.checked_add(length)?)?;
        if tag == PUBLIC_KEY {
            keys.push(Key {
                fingerprint: fingerprint(packet.get(header..)?)?,
                packets: Vec::new(),
            });
        }
        keys.last_mut()?.packets.extend(packet);
        rest = after;
    }
    Some(keys).filter(|keys| !keys.is_empty())
}

pub fn armor(packets: &[u8]) -> Vec<u8> {
    let lines: String =
        packets.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    let [_, checksum @ ..] = crc24(packets).to_be_bytes();
    format!("{BEGIN}\n\n{lines}={}\n{END}\n", BASE64_STANDARD.encode(checksum)).into_bytes()
}

fn crc24(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| if crc & 0x80_0000 == 0 { crc << 1 } else { (crc << 1) ^ 0x186_4CFB };
    bytes.iter().fold(0xB7_04CE, |crc, byte| (0..8).fold(crc ^ (u32::from(*byte) << 16), shift))
}

fn dearmor(text: &str) -> Option<Vec<u8>> {
    let block = |block: &str| {
        let lines = block.split_once(END)?.0.lines().map(str::trim);
        let is_data = |line: &&str| !line.contains(':') && !line.starts_with('=');
        BASE64_STANDARD.decode(String::from_iter(lines.filter(is_data))).ok()
    };
    Some(text.split(BEGIN).skip(1).map(block).collect::<Option<Vec<_>>>()?.concat())
}

/// A packet's tag, and the lengths of its header and its body.
fn header(packet: &[u8]) -> Option<(u8, usize, usize)> {
    let number = |from: usize, to: usize| {
        Some(packet.get(from..to)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
    };
    let first = *packet.first()?;
    if first & 0x40 == 0 {
        let header = *[2, 3, 5].get(usize::from(first & 3))?;
        return Some((first >> 2 & 0x0f, header, number(1, header)?));
    }
    let (header, length) = match number(1, 2)? {
        short @ 0..192 => (2, short),
        192..224 => (3, number(1, 3)? - (192 << 8) + 192),
        255 => (6, number(2, 6)?),
        _ => return None,
    };
    Some((first & 0x3f, header, length))
}

fn fingerprint(body: &[u8]) -> Option<String> {
    let [high, higher, low, lower] = u32::try_from(body.len()).ok()?.to_be_bytes();
    let (algorithm, prefix) = match body.first()? {
        6 => (Algorithm::Sha256, vec![0x9b, high, higher, low, lower]),
        _ => (Algorithm::Sha1, vec![0x99, low, lower]),
    };
    let hashed = [&prefix, body].concat();
    algorithm.hex_of(|sink| sink.write_all(&hashed).map_err(|it| Failure::new(it.to_string()))).ok()
}
