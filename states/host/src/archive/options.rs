use saltmarsh_model::Value;
use saltmarsh_model::arguments::FromArgument;

/// Options that ask for what happens anyway.
const IMPLIED: [&str; 7] =
    ["--no-same-owner", "--gzip", "--bzip2", "--xz", "--verbose", "--overwrite", "--extract"];
const IMPLIED_LETTERS: &str = "xfzjJavop";

/// Options written for `tar` or `unzip`. Neither program is run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TarOptions {
    pub strip: usize,
}

impl FromArgument for TarOptions {
    fn kind() -> String {
        "text".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let text = String::from_argument(value)?;
        let mut words = text.split([' ', '=']).filter(|word| !word.is_empty());
        let mut options = Self::default();
        while let Some(word) = words.next() {
            let letters = word.strip_prefix('-').unwrap_or(word);
            if word.starts_with("--strip") && "--strip-components".starts_with(word) {
                let count = words.next().and_then(|count| count.parse().ok());
                options.strip = count.ok_or_else(|| format!("`{word}` needs a number"))?;
            } else if !IMPLIED.contains(&word)
                && !letters.chars().all(|c| IMPLIED_LETTERS.contains(c))
            {
                return Err(format!("`{word}` is not supported; `--strip-components` is"));
            }
        }
        Ok(options)
    }
}
