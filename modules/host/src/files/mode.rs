use saltmarsh_model::Value;
use saltmarsh_model::arguments::{FromArgument, expected};

/// Permission bits. The digits are octal however they are written: `644`, `0644` or `'0644'`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(pub u32);

impl Mode {
    pub fn bits(mode: Option<Self>) -> Option<u32> {
        mode.map(|mode| mode.0)
    }

    /// For a folder made to hold a file of this mode: whoever has any right may enter.
    pub fn for_folders(self) -> Self {
        let enter = [0o700, 0o070, 0o007].into_iter().filter(|class| self.0 & class != 0);
        Self(enter.fold(self.0 & 0o777, |mode, class| mode | class & 0o111))
    }
}

impl FromArgument for Mode {
    fn kind() -> String {
        "octal mode".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let text = value.to_string();
        let digits = text.trim_matches(['"', '\'', ' ']).trim_start_matches("0o");
        (u32::from_str_radix(digits, 8).ok().filter(|bits| *bits <= 0o7777).map(Self))
            .ok_or_else(|| expected("an octal mode such as '0644'", value))
    }
}

/// A mode, or `keep` for the mode of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileMode {
    Keep,
    Given(Mode),
}

impl FileMode {
    pub fn bits(mode: Option<Self>, of_source: Option<u32>) -> Option<u32> {
        match mode? {
            Self::Keep => of_source,
            Self::Given(mode) => Some(mode.0),
        }
    }
}

impl FromArgument for FileMode {
    fn kind() -> String {
        "octal mode or keep".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        if value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("keep")) {
            return Ok(Self::Keep);
        }
        Mode::from_argument(value).map(Self::Given)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_octal_however_they_are_written() {
        for value in [Value::from(644), "644".into(), "0644".into(), "0o644".into()] {
            assert_eq!(Mode::from_argument(&value), Ok(Mode(0o644)));
        }
        for value in [Value::from(648), "u+x".into(), "17777".into(), "".into(), true.into()] {
            assert!(Mode::from_argument(&value).is_err(), "{value}");
        }
        assert_eq!(Mode(0o4640).for_folders(), Mode(0o750));
    }
}
