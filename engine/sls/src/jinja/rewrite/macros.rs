//! Passes over macros and call blocks.

use std::collections::BTreeSet;
use std::ops::Range;

use minijinja::machinery::Token;

use super::edits::Edits;
use super::tags::Tag;
use crate::limits;

/// Words that are not variables, or that a macro must not take from around it.
const NOT_CAPTURED: [&str; 12] = [
    "true", "false", "none", "True", "False", "None", "caller", "varargs", "kwargs", "self",
    "super", "loop",
];

/// A `macro` or `call` tag, what is inside it, and its end tag.
struct Block<'t, 'a> {
    open: &'t Tag<'a>,
    body: &'t [Tag<'a>],
    close: &'t Tag<'a>,
}

fn blocks<'t, 'a>(tags: &'t [Tag<'a>]) -> Vec<Block<'t, 'a>> {
    let (mut open, mut blocks) = (Vec::new(), Vec::new());
    for (index, close) in tags.iter().enumerate() {
        match close.keyword() {
            // minijinja refuses deeper ones, and reading each body would be quadratic.
            "macro" | "call" if open.len() > limits::TEMPLATE_DEPTH => return Vec::new(),
            "macro" | "call" => open.push(index),
            "endmacro" | "endcall" => {
                let inside = open.pop().and_then(|start| tags.get(start..index)?.split_first());
                blocks.extend(inside.map(|(open, body)| Block { open, body, close }));
            }
            _ => {}
        }
    }
    blocks
}

fn words<'a>(tag: &Tag<'a>, tokens: Range<usize>) -> impl Iterator<Item = &'a str> {
    tokens.filter(|at| !tag.is_reserved(*at)).filter_map(|at| tag.word(at))
}

fn all_words<'a>(tags: &[Tag<'a>]) -> BTreeSet<&'a str> {
    tags.iter().flat_map(|tag| words(tag, 0..tag.len())).collect()
}

/// Gives a macro `varargs` and `kwargs` if it reads them, and evaluates a default that names
/// another parameter in the body, where that parameter is known.
pub fn parameters(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for Block { open, body, close } in blocks(tags) {
        let header = open.word(1).zip(open.partner(2)).filter(|_| open.keyword() == "macro");
        let Some((name, end)) = header.filter(|(_, end)| *end > 2) else { continue };
        let parameters = open.split_commas(3..end);
        let names: Vec<_> = parameters.iter().filter_map(|it| open.word(it.start)).collect();
        for (parameter, name) in parameters.iter().zip(&names) {
            let default = parameter.start + 2..parameter.end;
            let mut value = (*name).to_owned();
            if words(open, default.clone()).any(|word| names.contains(&word)) {
                value = format!(
                    "{name} if {name} is defined else ({})",
                    on_one_line(open, default.clone(), edits)
                );
                edits.replace(open.span(default), "__undefined");
            }
            // A later pass makes this a container of ours.
            edits.insert(open.end(), format!(" %}}{{% set {name} = {value}"));
        }
        let read = all_words(body);
        let extra = ["varargs", "kwargs"]
            .map(|it| (read.contains(it) && !names.contains(&it)).then_some(it));
        if let [Some(_), _] | [_, Some(_)] = extra {
            let added: Vec<_> = extra.iter().flatten().map(|name| format!("{name}=none")).collect();
            let comma = if matches!(open.before(end), Some(Token::Comma | Token::ParenOpen)) {
                ""
            } else {
                ","
            };
            edits.insert(open.span(end..end + 1).start, format!("{comma}{}", added.join(",")));
            let [varargs, kwargs] = extra.map(|it| it.is_some());
            edits.insert(
                close.end(),
                format!(" %}}{{% set {name} = __variadic({name}, {varargs}, {kwargs})"),
            );
        }
    }
}

fn on_one_line(tag: &Tag<'_>, tokens: Range<usize>, edits: &Edits<'_>) -> String {
    let texts = tokens.map(|at| edits.read(tag.span(at..at + 1)).replace('\n', "\\n"));
    texts.collect::<Vec<_>>().join(" ")
}

/// minijinja gives a macro only the outer variables that it sees the macro read, and it overlooks
/// some: in slices, in `set x = x + 1`, in included files. So they are all named at the start.
pub fn closures(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for Block { open, body, .. } in blocks(tags) {
        let loads = body.iter().any(|tag| matches!(tag.keyword(), "include" | "import" | "from"));
        let mut names = all_words(if loads { tags } else { body });
        names.extend(["tpldir", "tplfile", "tpldot"].into_iter().filter(|_| loads));
        names.retain(|name| !NOT_CAPTURED.contains(name) && !name.starts_with("__"));
        let names = names.into_iter().collect::<Vec<_>>().join(",");
        edits.insert(open.end(), format!(" %}}{{% if false %}}{{{{ [{names}] }}}}{{% endif"));
    }
}
