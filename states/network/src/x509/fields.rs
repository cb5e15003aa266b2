//! What a certificate is to say, in Salt's words, which are OpenSSL's.

#![expect(non_snake_case, reason = "the fields are named as the arguments are")]

use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Value, arguments};
use saltmarsh_network_modules::x509::{Constraints, Name, Profile, Purpose, Usage};

arguments! {
    pub struct Fields {
        /// The subject's common name.
        CN | commonName: Option<String>,
        /// The subject's country.
        C | countryName: Option<String>,
        /// The subject's state or province.
        ST | stateOrProvinceName: Option<String>,
        /// The subject's locality.
        L | localityName: Option<String>,
        /// The subject's organization.
        O | organizationName: Option<String>,
        /// The subject's organizational unit.
        OU | organizationalUnitName: Option<String>,
        /// Such as `DNS:db.example, IP:10.0.0.5`; also `email:` and `URI:`. By default `CN`, or
        /// the host's id if `CN` is no host name.
        subjectAltName: Option<Words<Name>>,
        /// Such as `critical, CA:true, pathlen:0`.
        basicConstraints: Option<Words<Constraint>>,
        /// Such as `critical, digitalSignature, keyEncipherment`.
        keyUsage: Option<Words<Usage>>,
        /// Such as `serverAuth, clientAuth`.
        extendedKeyUsage: Option<Words<Purpose>>,
        /// Only `hash`, which is the default.
        subjectKeyIdentifier: Option<Words<KeyIdentifier>>,
        /// Only `keyid`, which is the default. `issuer` may be named, but is never added.
        authorityKeyIdentifier: Option<Words<KeyIdentifier>>,
        /// For how long a new certificate is valid.
        days_valid: u32 = 30,
    }
}

impl Fields {
    /// What a signing policy says counts more.
    pub fn under(self, policy: Self, days_valid: Option<u32>) -> Self {
        macro_rules! merged {
            ($($field:ident),*) => {
                Self {
                    $($field: policy.$field.or(self.$field),)*
                    days_valid: days_valid.unwrap_or(self.days_valid),
                }
            };
        }
        merged!(
            CN,
            C,
            ST,
            L,
            O,
            OU,
            subjectAltName,
            basicConstraints,
            keyUsage,
            extendedKeyUsage,
            subjectKeyIdentifier,
            authorityKeyIdentifier
        )
    }

    /// `None` if there is nothing to make an alternative name of.
    pub fn profile(&self, host_id: &str) -> Option<Profile> {
        let subject = [(6, &self.C), (8, &self.ST), (7, &self.L), (10, &self.O), (11, &self.OU)];
        let subject = subject.into_iter().chain([(Profile::COMMON_NAME, &self.CN)]);
        let mut subject: Vec<_> =
            subject.filter_map(|(id, value)| Some((id, value.clone()?))).collect();
        if subject.is_empty() {
            subject.push((Profile::COMMON_NAME, host_id.to_owned()));
        }
        let mut names = Words::all(&self.subjectAltName);
        if names.is_empty() {
            names.push(
                self.CN.as_deref().and_then(Name::of_host).or_else(|| Name::of_host(host_id))?,
            );
        }
        let mut constraints = Constraints::default();
        for constraint in Words::all(&self.basicConstraints) {
            match constraint {
                Constraint::Authority(flag) => constraints.is_authority = flag,
                Constraint::PathLength(length) => constraints.path_length = Some(length),
            }
        }
        Some(Profile {
            subject,
            names,
            constraints: Some(constraints),
            usages: Words::all(&self.keyUsage),
            purposes: Words::all(&self.extendedKeyUsage),
            days: self.days_valid,
        })
    }
}

/// Text with commas, a list, or a mapping. Each item is `word` or `word:value`.
#[derive(Clone, Debug)]
pub struct Words<T>(Vec<T>);

pub trait Word: Sized + Clone {
    /// Whether the extension is always marked critical. If not, it never is.
    const CRITICAL: bool = false;

    /// `word` is in lower case.
    fn read(word: &str, value: &str) -> Option<Self>;
}

impl<T: Word> Words<T> {
    fn all(words: &Option<Self>) -> Vec<T> {
        words.as_ref().map(|words| words.0.clone()).unwrap_or_default()
    }
}

fn items(value: &Value) -> Result<Vec<String>, String> {
    Ok(match value {
        Value::String(text) => text.split(',').map(|item| item.trim().to_owned()).collect(),
        Value::List(list) => list.iter().map(items).collect::<Result<Vec<_>, _>>()?.concat(),
        Value::Map(map) => map.iter().map(|(word, value)| format!("{word}:{value}")).collect(),
        other => return Err(expected("text or a list", other)),
    })
}

impl<T: Word> FromArgument for Words<T> {
    fn kind() -> String {
        "text, or a list".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let mut words = Vec::new();
        for item in items(value)? {
            // Salt's older module has no comma after `critical`.
            let item = item
                .strip_prefix("critical ")
                .filter(|_| T::CRITICAL)
                .map_or(item.clone(), Into::into);
            let (word, value) = item.split_once(':').unwrap_or((&item, ""));
            let word = word.trim().to_lowercase();
            if word != "critical" || !T::CRITICAL {
                words.push(
                    T::read(&word, value.trim()).ok_or(format!("`{item}` is not supported"))?,
                );
            }
        }
        Ok(Self(words))
    }
}

impl Word for Name {
    fn read(word: &str, value: &str) -> Option<Self> {
        let is_plain = value.is_ascii() && !value.is_empty();
        match word {
            "dns" => Self::of_host(value).map(|_| Self::Dns(value.to_owned())),
            "ip" | "ip address" => value.parse().ok().map(Self::Ip),
            "email" if is_plain => Some(Self::Email(value.to_owned())),
            "uri" if is_plain => Some(Self::Uri(value.to_owned())),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Constraint {
    Authority(bool),
    PathLength(u8),
}

impl Word for Constraint {
    const CRITICAL: bool = true;

    fn read(word: &str, value: &str) -> Option<Self> {
        match word {
            "ca" => value.to_lowercase().parse().ok().map(Self::Authority),
            "pathlen" => value.parse().ok().map(Self::PathLength),
            _ => None,
        }
    }
}

impl Word for Usage {
    const CRITICAL: bool = true;

    fn read(word: &str, value: &str) -> Option<Self> {
        Some(match (word, value) {
            ("digitalsignature", "") => Self::DigitalSignature,
            ("nonrepudiation", "") => Self::ContentCommitment,
            ("keyencipherment", "") => Self::KeyEncipherment,
            ("dataencipherment", "") => Self::DataEncipherment,
            ("keyagreement", "") => Self::KeyAgreement,
            ("keycertsign", "") => Self::KeyCertSign,
            ("crlsign", "") => Self::CrlSign,
            _ => return None,
        })
    }
}

impl Word for Purpose {
    fn read(word: &str, value: &str) -> Option<Self> {
        Some(match (word, value) {
            ("serverauth", "") => Self::ServerAuth,
            ("clientauth", "") => Self::ClientAuth,
            ("codesigning", "") => Self::CodeSigning,
            ("emailprotection", "") => Self::EmailProtection,
            ("timestamping", "") => Self::TimeStamping,
            ("ocspsigning", "") => Self::OcspSigning,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug)]
pub struct KeyIdentifier;

impl Word for KeyIdentifier {
    fn read(word: &str, value: &str) -> Option<Self> {
        matches!((word, value), ("hash", "") | ("keyid" | "issuer", "" | "always")).then_some(Self)
    }
}
