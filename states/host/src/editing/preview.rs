//! What a new file's changes show of its contents.

use saltmarsh_host_modules::files::{Contents, LastLink};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Blob, Map, Value};

use crate::changes::{MAX_DIFFED_FILE, bounded};

/// The key in `changes`. It has the text, or `{hidden: why}`.
pub const CONTENTS: &str = "contents";

/// Each is in a private key of some format.
const KEY_MARKS: [&str; 11] = [
    "PRIVATE KEY-----",
    "PRIVATE KEY BLOCK-----",
    "PRIVATE KEY ----",
    "PuTTY-User-Key-File-",
    "AGE-SECRET-KEY-1",
    "OpenVPN Static key",
    "Private-key-format:",
    "client-key-data",
    // "PRIVATE KEY-" in base64, at each of the three offsets.
    "UFJJVkFURSBLRVkt",
    "BSSVZBVEUgS0VZL",
    "QUklWQVRFIEtFWS",
];

/// How much of a file's contents may be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Showing {
    All,
    /// An existing file's diff, but not a new file's contents, for this reason.
    OnlyDiffs(&'static str),
    Nothing,
}

impl Showing {
    pub const FROM_PILLAR: Self = Self::OnlyDiffs("they come from pillar");

    /// Nothing, unless `show_changes` is set.
    pub fn if_allowed(self, show_changes: bool) -> Self {
        if show_changes { self } else { Self::Nothing }
    }
}

pub fn observe(contents: &Contents, showing: Showing, host: &Observer<'_>) -> Result<Value> {
    Ok(match showing {
        Showing::Nothing => hidden("show_changes is false"),
        Showing::OnlyDiffs(why) => hidden(why),
        Showing::All if contents.size() > MAX_DIFFED_FILE => hidden("they are over 1 MiB"),
        Showing::All if is_private_on_host(contents, host)? => {
            hidden("their source is not readable by all")
        }
        Showing::All => of_bytes(&host.read(contents)?),
    })
}

/// For [`crate::State::intent`]: what the controller holds, if anything.
pub fn intent(held: Option<Blob>, showing: Showing, host: &Observer<'_>) -> Result<Map> {
    let shown = held.map(|blob| observe(&Contents::Blob(blob), showing, host)).transpose()?;
    Ok(shown.into_iter().map(|shown| (CONTENTS, shown)).collect())
}

pub fn of_bytes(bytes: &[u8]) -> Value {
    let text = String::from_utf8_lossy(bytes);
    if is_binary(&text) {
        hidden("they are binary")
    } else if holds_private_key(&text) {
        hidden("they hold a private key")
    } else {
        bounded(text.into_owned()).into()
    }
}

fn hidden(why: &str) -> Value {
    Map::new().with("hidden", why).into()
}

fn is_private_on_host(contents: &Contents, host: &Observer<'_>) -> Result<bool> {
    let Contents::File(path, _) = contents else { return Ok(false) };
    Ok(host.locate(path, LastLink::Follow)?.entry.is_none_or(|entry| entry.mode & 0o004 == 0))
}

/// A short random key may have no zero byte, and text in Latin-1 has only a few odd ones.
fn is_binary(text: &str) -> bool {
    let odd = text.matches(char::REPLACEMENT_CHARACTER).count();
    text.contains('\0') || odd > 2 && odd * 5 > text.chars().count()
}

fn holds_private_key(text: &str) -> bool {
    // As WireGuard, systemd-networkd and NetworkManager write one: 32 bytes in base64.
    let sets_key = |line: &str| {
        line.split_once(['=', ':']).is_some_and(|(name, value)| {
            let name = name.trim().replace(['-', '_', '"'], "").to_ascii_lowercase();
            let value = value.trim_matches([' ', '\t', '"', '\'', ',']);
            matches!(name.as_str(), "privatekey" | "presharedkey") && value.len() == 44
        })
    };
    let is_json_web_key = text.contains("\"kty\"") && text.contains("\"d\"");
    is_json_web_key
        || KEY_MARKS.iter().any(|mark| text.contains(mark))
        || text.lines().any(sets_key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_binary_data_are_hidden_but_text_about_keys_is_not() {
        let wireguard = format!("[Interface]\r\nPrivateKey = {}=\r\n", "k".repeat(43));
        let table: [(&[u8], bool); 12] = [
            (b"-----BEGIN OPENSSH PRIVATE KEY-----\nb3Bl\n", false),
            (b"{\"private_key\": \"-----BEGIN PRIVATE KEY-----\\nMIIE\"}", false),
            (b"tls.key: LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0tLQo=", false),
            (b"tls.key: LS0tLS1CRUdJTiBFQyBQUklWQVRFIEtFWS0tLS0tCg==", false),
            (b"tls.key: LS0tLS1CRUdJTiBFTkNSWVBURUQgUFJJVkFURSBLRVktLS0tLQo=", false),
            (wireguard.as_bytes(), false),
            (b"a\0b", false),
            (b"\x9f\xe2k\xff\x81\xc3(\xfa", false),
            (b"# Caf\xe9 in Latin-1\n", true),
            (b"PrivateKeyFile=/etc/wg.key\nprivate_key: /etc/tls/site.key\n", true),
            (b"-----BEGIN CERTIFICATE-----\nMIIB\n", true),
            (b"", true),
        ];
        for (bytes, is_shown) in table {
            assert_eq!(of_bytes(bytes).as_str().is_some(), is_shown, "{}", bytes.escape_ascii());
        }
    }
}
