//! The file that tells an API server how to encrypt Secrets in etcd.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use saltmarsh_model::Failure;

use crate::{Result, tls};

/// With a new random key. `identity` reads what was stored before there was one.
pub fn new_encryption_config() -> Result<String> {
    let mut key = [0; 32];
    let filled = tls::provider().secure_random.fill(&mut key);
    filled.map_err(|_| Failure::new("the system gave no random numbers"))?;
    Ok(format!(
        "apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - secretbox:
          keys:
            - name: key1
              secret: {}
      - identity: {{}}
",
        BASE64_STANDARD.encode(key)
    ))
}
