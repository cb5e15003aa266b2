//! Ansible Vault's formats 1.1 and 1.2, and the file that gives its password.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use aes::cipher::{KeyIvInit, StreamCipher};
use hmac::{Hmac, KeyInit, Mac};
use saltmarsh_host_modules::process::{Command, dismiss_idle_keeper};
use saltmarsh_host_modules::{Attempt, Host};
use sha2::Sha256;

/// What every encrypted file and value starts with.
pub const HEADER: &str = "$ANSIBLE_VAULT;";
pub(crate) const NO_PASSWORD: &str = "it is encrypted with Ansible Vault; give the password with \
    --vault-password-file or ANSIBLE_VAULT_PASSWORD_FILE";
const DAMAGED: &str = "the Ansible Vault data is damaged";
const ROUNDS: u32 = 10_000;
/// Long enough to unlock a password manager.
const TIMEOUT: Duration = Duration::from_secs(60);

/// The contents of `file`, or what it prints if it is a program.
pub(crate) fn password(file: &Path) -> Result<Vec<u8>, String> {
    let shown = file.display();
    let contents = std::fs::read(file)
        .map_err(|error| format!("cannot read the vault password file {shown}: {error}"))?;
    // The execute bit alone is not enough: some file systems set it on every file.
    let is_program = (contents.starts_with(b"#!") || contents.starts_with(b"\x7fELF"))
        && file.metadata().is_ok_and(|it| it.permissions().mode() & 0o111 != 0);
    let password = if is_program { ask(file)? } else { contents.trim_ascii().to_vec() };
    if password.is_empty() {
        return Err(format!("the vault password from {shown} is empty"));
    }
    Ok(password)
}

fn ask(file: &Path) -> Result<Vec<u8>, String> {
    // A bare name would be looked up in PATH.
    let program = Path::new(".").join(file).into();
    let command = Command { program, whole_output: true, ..Command::default() };
    let output = Host::default().observer(&Attempt::unsupervised(TIMEOUT)).probe(&command);
    dismiss_idle_keeper();
    let failed = |cause| format!("the vault password program {} {cause}", file.display());
    let output = output.map_err(|failure| failed(format!("failed: {failure}")))?;
    if !output.success() {
        // Its standard output may be the password.
        return Err(failed(format!("{}: {}", output.status, output.stderr_text().trim())));
    }
    let is_text = |byte: &u8| !b"\r\n".contains(byte);
    let mut printed: Vec<u8> = output.stdout.into_iter().skip_while(|it| !is_text(it)).collect();
    printed.truncate(printed.iter().rposition(is_text).map_or(0, |last| last + 1));
    Ok(printed)
}

pub(crate) fn decrypt(sealed: &str, password: &[u8]) -> Result<String, String> {
    // YAML may have folded the line breaks into spaces.
    let (header, body) = sealed.trim_start().split_once(char::is_whitespace).ok_or(DAMAGED)?;
    let fields: Vec<_> = header.strip_prefix(HEADER).ok_or(DAMAGED)?.split(';').collect();
    if !matches!(fields[..], ["1.1" | "1.2", "AES256", ..]) {
        return Err("only Ansible Vault's formats 1.1 and 1.2 with AES256 can be read".into());
    }
    let body = from_hex(body.split_whitespace().collect::<String>().as_bytes()).ok_or(DAMAGED)?;
    let parts: Option<Vec<_>> = body.split(|byte| *byte == b'\n').map(from_hex).collect();
    let [salt, tag, mut text] = parts.and_then(|it| <[_; 3]>::try_from(it).ok()).ok_or(DAMAGED)?;

    let mut keys = [0; 80];
    pbkdf2::pbkdf2_hmac::<Sha256>(password, &salt, ROUNDS, &mut keys);
    let mut mac = Hmac::<Sha256>::new_from_slice(&keys[32..64]).map_err(|_| DAMAGED)?;
    mac.update(&text);
    mac.verify_slice(&tag).map_err(|_| "the vault password is wrong, or the data was altered")?;
    ctr::Ctr128BE::<aes::Aes256>::new_from_slices(&keys[..32], &keys[64..])
        .map_err(|_| DAMAGED)?
        .apply_keystream(&mut text);
    // The last byte counts the bytes of padding.
    let padding = text.last().map(|count| usize::from(*count));
    text.truncate(padding.and_then(|count| text.len().checked_sub(count)).ok_or(DAMAGED)?);
    String::from_utf8(text).map_err(|_| "what the vault holds is not UTF-8 text".into())
}

fn from_hex(digits: &[u8]) -> Option<Vec<u8>> {
    let (pairs, []) = digits.as_chunks::<2>() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|[high, low]| u8::try_from(digit(*high)? * 16 + digit(*low)?).ok()).collect()
}
