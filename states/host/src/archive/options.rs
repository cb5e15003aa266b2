use saltmarsh_host_modules::archive::Choice;
use saltmarsh_host_modules::process::shell_words;
use saltmarsh_model::Value;
use saltmarsh_model::arguments::FromArgument;

/// Options that ask for what happens anyway.
const IMPLIED: [&str; 7] =
    ["--no-same-owner", "--gzip", "--bzip2", "--xz", "--verbose", "--overwrite", "--extract"];
const IMPLIED_LETTERS: &str = "xfzjJavop";

/// Options written for `tar` or `unzip`. Neither program is run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TarOptions {
    pub strip: usize,
    pub choice: Choice,
}

impl FromArgument for TarOptions {
    fn kind() -> String {
        "text".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let words = shell_words(&String::from_argument(value)?).ok_or("a quote is not closed")?;
        let mut words = words.iter().map(String::as_str).enumerate();
        let mut options = Self::default();
        while let Some((at, word)) = words.next() {
            let (flag, attached) =
                word.split_once('=').map_or((word, None), |it| (it.0, Some(it.1)));
            let mut value = || attached.or_else(|| Some(words.next()?.1));
            let letters = word.strip_prefix('-').unwrap_or(word);
            match flag {
                _ if flag.starts_with("--strip") && "--strip-components".starts_with(flag) => {
                    let count = value().and_then(|count| count.parse().ok());
                    options.strip = count.ok_or_else(|| format!("`{flag}` needs a number"))?;
                }
                "--exclude" => {
                    options
                        .choice
                        .excluded
                        .push(value().ok_or("`--exclude` needs a pattern")?.into());
                }
                "--wildcards" => options.choice.wildcards = true,
                _ if IMPLIED.contains(&word)
                    || letters.chars().all(|c| IMPLIED_LETTERS.contains(c)) => {}
                // A first word without a dash is a run of letters.
                _ if at > 0 && !word.starts_with('-') => options.choice.names.push(word.into()),
                _ => {
                    return Err(format!(
                        "`{flag}` is not supported; `--strip-components`, `--exclude`, \
                         `--wildcards` and the names of members are"
                    ));
                }
            }
        }
        Ok(options)
    }
}
