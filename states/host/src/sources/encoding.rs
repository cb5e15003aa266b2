//! The encodings that a file's text can be written in, by Python's names.

use saltmarsh_host_modules::Result;
use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Failure, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8 {
        mark: bool,
    },
    Utf16 {
        mark: bool,
        big_endian: bool,
    },
    /// One byte for each character, up to this one.
    Bytes(u8),
}

impl FromArgument for Encoding {
    fn kind() -> String {
        "text".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        Ok(match value.to_string().to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => Self::Utf8 { mark: false },
            "utf8sig" => Self::Utf8 { mark: true },
            "utf16" => Self::Utf16 { mark: true, big_endian: false },
            "utf16le" => Self::Utf16 { mark: false, big_endian: false },
            "utf16be" => Self::Utf16 { mark: false, big_endian: true },
            "ascii" | "usascii" => Self::Bytes(0x7f),
            "latin1" | "iso88591" => Self::Bytes(0xff),
            _ => {
                let known = "utf-8, utf-8-sig, utf-16, utf-16-le, utf-16-be, ascii or latin-1";
                return Err(expected(known, value));
            }
        })
    }
}

impl Encoding {
    pub fn encode(self, text: &str) -> Result<Vec<u8>> {
        let marked = |mark: bool| format!("{}{text}", if mark { "\u{feff}" } else { "" });
        match self {
            Self::Utf8 { mark } => Ok(marked(mark).into()),
            Self::Utf16 { mark, big_endian } => {
                let bytes = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                Ok(marked(mark).encode_utf16().flat_map(bytes).collect())
            }
            Self::Bytes(last) => {
                let bytes = text.chars().map(|it| u8::try_from(it).ok().filter(|it| *it <= last));
                bytes.collect::<Option<_>>().ok_or_else(|| {
                    Failure::new("the contents hold a character that `encoding` does not have")
                })
            }
        }
    }
}
