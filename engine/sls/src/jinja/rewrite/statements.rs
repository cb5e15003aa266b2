//! Passes over statements.

use std::ops::Range;

use minijinja::machinery::Token;

use super::edits::Edits;
use super::tags::Tag;
use crate::jinja::imports::IMPORTER;
use crate::jinja::value::Namespace;

/// `import_yaml`, `load_yaml` and their kin become plain statements with a filter. `print` and
/// `profile`, which minijinja lacks too, go here as well.
pub fn salt_tags(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for tag in tags {
        let keyword = tag.span(0..1);
        let alias = tag.find_word(1, &["as"]);
        match (tag.keyword(), alias.and_then(|at| tag.word(at + 1))) {
            (name @ ("import_yaml" | "import_json" | "import_text"), Some(variable)) => {
                let filter = name.replace("import", "load");
                edits.replace(keyword, "import");
                edits.insert(tag.end(), format!(" %}}{{% set {variable} = {variable}|{filter}"));
            }
            (filter @ ("load_yaml" | "load_json" | "load_text"), Some(_)) => {
                edits.replace(tag.span(0..2), "set");
                edits.insert(tag.end(), format!("|{filter}"));
            }
            ("print", _) => {
                edits.replace(keyword, "if true %}{{ ");
                edits.insert(tag.end(), " }}{% endif");
            }
            ("endload", _) => edits.replace(keyword, "endset"),
            ("profile", _) => edits.replace(tag.span(0..tag.len()), "if true"),
            ("endprofile", _) => edits.replace(keyword, "endif"),
            _ => {}
        }
    }
}

/// Whatever a variable is given becomes a container of ours. The added brackets also make a tuple
/// of `a, b`, and a call of anything after `do`.
pub fn values(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for tag in tags {
        let mut wrap = |tokens: Range<usize>, function: &str| {
            if !tokens.is_empty() {
                edits.wrap(tag.span(tokens), &format!(" {function}(("), "))");
            }
        };
        let assigned =
            |tokens: Range<usize>| Some(tag.find_assign(tokens.clone())? + 1..tokens.end);
        let all = usize::from(tag.is_statement)..tag.len();
        match tag.keyword() {
            "set" => wrap(assigned(all).unwrap_or_default(), "__own"),
            "with" => {
                let values = tag.split_commas(all).into_iter().filter_map(assigned);
                values.for_each(|value| wrap(value, "__own"));
            }
            "do" => wrap(all, "__own"),
            "for" => {
                let start = tag.find_word(1, &["in"]).map_or(tag.len(), |at| at + 1);
                let end = tag.find_word(start + 1, &["if", "recursive"]).unwrap_or(tag.len());
                wrap(start..end, "__iterate");
            }
            "" | "if" | "elif" if tag.split_commas(all.clone()).first() != Some(&all) => {
                wrap(all, "")
            }
            _ => {}
        }
    }
}

/// Each round of a loop checks the template's memory, as its body may be nothing but text.
pub fn rounds(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for tag in tags.iter().filter(|tag| tag.keyword() == "for") {
        edits.insert(tag.end(), " %}{% do __round()");
    }
}

/// `set ns.a` writes to the engine's namespace within ours.
pub fn attributes(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for tag in tags.iter().filter(|tag| tag.keyword() == "set") {
        let is_target = |at: &usize| !matches!(tag.token(*at), Some(Token::Assign | Token::Pipe));
        for at in (1..tag.len()).take_while(is_target) {
            if let (Some(Token::Dot), next) = (tag.token(at), tag.token(at + 2))
                && !matches!(next, Some(Token::Dot))
            {
                edits.insert(tag.span(at..at + 1).start, format!(".{}", Namespace::FIELDS));
            }
        }
    }
}

/// Resolves the names of templates, and gives each import and include its proper scope.
pub fn imports(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for tag in tags {
        let context = tag.len().checked_sub(2).filter(|at| tag.word(at + 1) == Some("context"));
        let context = context.filter(|at| matches!(tag.word(*at), Some("with" | "without")));
        let end = context.unwrap_or(tag.len());
        let name_end = match tag.keyword() {
            "import" => tag.find_word(2, &["as"]),
            "from" => tag.find_word(2, &["import"]),
            "include" => tag.find_word(2, &["ignore"]).or(Some(end)),
            "extends" => Some(tag.len()),
            _ => None,
        };
        let Some(name_end) = name_end.filter(|at| (2..=end).contains(at)) else { continue };
        match (tag.keyword(), context.and_then(|at| tag.word(at))) {
            ("import" | "from", None | Some("without")) => import_alone(tag, name_end, end, edits),
            ("include", Some("without")) if name_end == end => {
                edits.replace(tag.span(0..1), &format!("include '{IMPORTER}' %}}{{{{ __import("));
                edits.replace(tag.span(end..tag.len()), ") }}{% do __own(0)");
            }
            ("include", _) => {
                // What the included file sets must not outlive it.
                edits.insert(tag.start(), "with %}{% ");
                edits.wrap(tag.span(1..name_end), " __template(", ")");
                edits.insert(tag.end(), " %}{% endwith");
            }
            _ => edits.wrap(tag.span(1..name_end), " __template(", ")"),
        }
    }
}

/// An import without context becomes an assignment from `__import`.
fn import_alone(tag: &Tag<'_>, name_end: usize, end: usize, edits: &mut Edits<'_>) {
    let (mut variables, mut names) = (String::new(), String::new());
    for part in tag.split_commas(name_end + 1..end) {
        let aliased = part.len() == 3 && tag.word(part.start + 1) == Some("as");
        let words = tag.word(part.start).zip(tag.word(part.end - 1));
        // Left alone, a malformed import gets minijinja's message.
        let Some((name, variable)) = words.filter(|_| aliased || part.len() == 1) else { return };
        variables.extend([variable, ","]);
        names.extend([", '", name, "'"]);
    }
    if variables.is_empty() {
        return;
    }
    let (before, after) = match tag.keyword() {
        "from" => (format!("({variables}) = __names("), format!("{names})")),
        _ => (format!("{} = ", variables.trim_end_matches(',')), String::new()),
    };
    let opening = format!("include '{IMPORTER}' %}}{{% set {before}__import(");
    edits.replace(tag.span(0..1), &opening);
    edits.replace(tag.span(name_end..tag.len()), &format!("){after}"));
}
