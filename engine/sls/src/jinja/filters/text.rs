use minijinja::value::Kwargs;

use crate::jinja::call::{Call, Function, Outcome};
use crate::jinja::formatting::printf;
use crate::jinja::methods::text::{center, lines, replaced, title_after};
use crate::jinja::value::{self, Dict, Value, check_size};

pub const FILTERS: &[(&str, Function)] = &[
    ("string", |call| call.subject()?.printed().map(Value::from)),
    ("skip", |call| call.subject().map(|_| "".into())),
    ("center", center),
    ("format", format),
    ("indent", indent),
    ("replace", replace),
    ("title", |call| Ok(title_after(&call.subject()?.printed()?, starts_word).into())),
    ("trim", trim),
    ("truncate", truncate),
    ("wordcount", wordcount),
    ("wordwrap", wordwrap),
    ("quote", |call| Ok(shell_quote(call.subject()?.text()?).into())),
    ("path_join", path_join),
    ("contains_whitespace", |call| {
        Ok(call.subject()?.text()?.contains(char::is_whitespace).into())
    }),
    ("to_snake_case", to_snake_case),
    ("to_camelcase", to_camelcase),
];

fn starts_word(previous: char) -> bool {
    previous.is_whitespace() || "-({[<".contains(previous)
}

fn format(call: &Call<'_>) -> Outcome {
    let ([text], named) = call.bind_some(["value"])?;
    if named.is_empty() {
        return printf(&text.printed()?, call.after(1));
    }
    printf(&text.printed()?, &[Dict::build(named.into_iter().cloned(), false)?])
}

fn indent(call: &Call<'_>) -> Outcome {
    let [text, width, first, blank, old_first] =
        call.bind(["s", "width?", "first?", "blank?", "indentfirst?"])?;
    let margin = match width.given().and_then(Value::as_str) {
        Some(margin) => margin.to_owned(),
        None => " ".repeat(width.size_or(4)?),
    };
    let text = text.printed()? + "\n";
    let mut result = String::new();
    for (index, line) in lines(&text, false).into_iter().enumerate() {
        let indented = if index == 0 {
            first.flag() || old_first.flag()
        } else {
            blank.flag() || !line.is_empty()
        };
        result.extend([
            if index > 0 { "\n" } else { "" },
            if indented { &margin } else { "" },
            line,
        ]);
        check_size(result.len())?;
    }
    Ok(result.into())
}

fn replace(call: &Call<'_>) -> Outcome {
    let [text, old, new, count] = call.bind(["s", "old", "new", "count?"])?;
    replaced(&text.printed()?, &old.printed()?, &new.printed()?, count)
}

fn trim(call: &Call<'_>) -> Outcome {
    let [text, characters] = call.bind(["value", "chars?"])?;
    let text = text.printed()?;
    Ok(match characters.some().map(|it| it.text()).transpose()? {
        Some(characters) => text.trim_matches(|it| characters.contains(it)).into(),
        None => text.trim().into(),
    })
}

fn truncate(call: &Call<'_>) -> Outcome {
    let [text, length, kill_words, end, leeway] =
        call.bind(["s", "length?", "killwords?", "end?", "leeway?"])?;
    let (text, length, end) = (text.text()?, length.size_or(255)?, end.text_or("...")?);
    if text.chars().count() <= length + leeway.size_or(5)? {
        return Ok(text.into());
    }
    let kept: String = text.chars().take(length.saturating_sub(end.chars().count())).collect();
    let whole_words = kept.rsplit_once(' ').filter(|_| !kill_words.flag());
    Ok(format!("{}{end}", whole_words.map_or(kept.as_str(), |(words, _)| words)).into())
}

fn wordcount(call: &Call<'_>) -> Outcome {
    let text = call.subject()?.printed()?;
    let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    Ok(words.filter(|word| !word.is_empty()).count().into())
}

fn wordwrap(call: &Call<'_>) -> Outcome {
    let [text, width, break_words, by, break_hyphens] =
        call.bind(["s", "width?", "break_long_words?", "wrapstring?", "break_on_hyphens?"])?;
    let options = [
        ("width", Value::from(width.size_or(79)?.max(1))),
        ("break_long_words", break_words.flag_or(true).into()),
        ("break_on_hyphens", break_hyphens.flag_or(true).into()),
    ];
    let text = lines(text.text()?, false).join("\n").into();
    let wrapped = minijinja_contrib::filters::wordwrap(&text, Kwargs::from_iter(options))?;
    let lines: Vec<_> = wrapped.to_string().split('\n').map(Value::from).collect();
    crate::jinja::methods::text::joined(&lines, by.text_or("\n")?)
}

fn shell_quote(text: &str) -> String {
    let is_safe = |it: char| it.is_ascii_alphanumeric() || "_@%+=:,./-".contains(it);
    if !text.is_empty() && text.chars().all(is_safe) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', "'\"'\"'"))
}

/// Unlike `os.path.join`, a later absolute part does not start over.
fn path_join(call: &Call<'_>) -> Outcome {
    // Every path here is a POSIX path.
    call.keywords_only().bind(["use_posixpath?"])?;
    let parts = call.positional.iter().map(value::to_text).collect::<Result<Vec<_>, _>>()?;
    Ok(normalize_path(&parts.join("/")).into())
}

/// Python's `os.path.normpath`.
pub fn normalize_path(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || root.is_empty() && parts.last().is_none_or(|last| *last == "..") {
            parts.push(part);
        } else {
            parts.pop();
        }
    }
    Some(format!("{root}{}", parts.join("/"))).filter(|it| !it.is_empty()).unwrap_or(".".into())
}

fn to_snake_case(call: &Call<'_>) -> Outcome {
    let letters: Vec<_> = call.subject()?.text()?.chars().collect();
    let is_lower = |at: usize| letters.get(at).is_some_and(|it| it.is_lowercase());
    let mut result = String::new();
    for (at, letter) in letters.iter().enumerate() {
        if at > 0 && letter.is_uppercase() && (is_lower(at - 1) || is_lower(at + 1)) {
            result.push('_');
        }
        result.extend(letter.to_lowercase());
    }
    Ok(result.into())
}

fn to_camelcase(call: &Call<'_>) -> Outcome {
    let [text, capital_first] = call.bind(["value", "uppercamel?"])?;
    let words = text.text()?.split('_').enumerate().map(|(index, word)| {
        if index > 0 || capital_first.flag() {
            title_after(word, |_| false)
        } else {
            word.to_owned()
        }
    });
    Ok(words.collect::<String>().into())
}
