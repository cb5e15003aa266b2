//! Salt's `gpg` renderer, through the user's gpg.

use std::path::Path;
use std::time::Duration;

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Attempt, Host};
use saltmarsh_model::FailureKind;

pub const ARMOUR: (&str, &str) = ("-----BEGIN PGP MESSAGE-----", "-----END PGP MESSAGE-----");
const STATUS: &str = "[GNUPG:] ";
/// Long enough to touch a hardware key.
const TIMEOUT: Duration = Duration::from_secs(60);

pub fn decrypt(message: &str, home: Option<&Path>) -> Result<String, String> {
    let mut gpg = Command::new("gpg").args(["--batch", "--no-tty", "--quiet", "--status-fd", "2"]);
    if let Some(home) = home {
        gpg = gpg.arg("--homedir").arg(home);
    }
    // As in Salt, a message may stand on one line, with its line breaks written out.
    let gpg = gpg.arg("--decrypt").stdin(message.replace("\\n", "\n"));
    let output = Host::default().observer(&Attempt::unsupervised(TIMEOUT)).probe(&gpg);
    let output = output.map_err(|failure| match failure.kind {
        FailureKind::Stopped => {
            "gpg did not answer within a minute; unlock the key first".to_owned()
        }
        _ => failure.message,
    })?;
    let said = output.stderr_text();
    let has = |status: &str| {
        let mut statuses = said.lines().filter_map(|line| line.strip_prefix(STATUS));
        statuses.any(|line| line.split(' ').next() == Some(status))
    };
    // gpg also fails if it lacks the signer's key, though the message is then whole.
    let is_whole = has("DECRYPTION_OKAY") && !has("DECRYPTION_FAILED") && !has("BADSIG");
    if !(output.success() || is_whole && has("ERRSIG")) {
        let complaints = said.lines().filter(|line| !line.starts_with(STATUS));
        return Err(complaints.collect::<Vec<_>>().join("; "));
    }
    String::from_utf8(output.stdout)
        .map_err(|_| "what gpg decrypted is not text; encode it in base64 first".into())
}
