//! `x509.*`, but for `x509.private_key_managed`, which runs on the host.

pub mod authority_managed;
pub mod certificate_managed;
mod expiry;
mod fields;
mod policy;
pub mod valid;

use std::path::Path;

use saltmarsh_model::Failure;
use saltmarsh_network_modules::Result;

/// For a file that certificates are to replace.
fn spare_private_key(path: &Path, file: &[u8]) -> Result<()> {
    if String::from_utf8_lossy(file).contains("PRIVATE KEY-----") {
        let path = path.display();
        return Err(Failure::new(format!("{path} holds a private key, which would be lost")));
    }
    Ok(())
}
