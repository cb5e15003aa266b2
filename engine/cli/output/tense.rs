//! A plan's changes in words for what is yet to happen. In JSON they keep Salt's past tense.

use saltmarsh_model::{Map, Value};

const VERBS: [(&str, &str); 12] = [
    ("added", "add"),
    ("changed", "change"),
    ("created", "create"),
    ("evicted", "evict"),
    ("extracted_files", "extract"),
    ("overwritten", "overwrite"),
    ("reloaded", "reload"),
    ("removed", "remove"),
    ("restarted", "restart"),
    ("Absent", "drop"),
    ("Present", "create"),
    ("Parameters changed", "update"),
];

/// Leaves out those that `comment` has told already.
pub fn planned(changes: &Map, comment: &str) -> Map {
    let verb = |word: &Value| {
        VERBS.iter().find(|(past, _)| word.as_str() == Some(past)).map(|(_, verb)| *verb)
    };
    let names = |subject: &Value| {
        let spaced = format!(" {} ", comment.replace(", ", " "));
        subject.as_str().is_some_and(|it| {
            comment.ends_with(it) && it.contains('\n') || spaced.contains(&format!(" {it} "))
        })
    };
    let new_folder = Map::new().with("directory", "new");
    let told = |verb: &str, subject| names(&verb.into()) && names(subject);
    let reworded = |(key, value)| -> Option<(Value, Value)> {
        let (key, value): (&Value, &Value) = (key, value);
        match (key.as_str(), value) {
            (Some("diff" | "contents" | "old" | "new"), _) => Some((key.clone(), value.clone())),
            (Some("cmd"), _) if names(value) => None,
            (Some("watch"), _) if value.as_str() == Some("fired") => None,
            (_, Value::Map(inner)) if *inner == new_folder && told("create", key) => None,
            (_, Value::Map(inner)) => Some((key.clone(), planned(inner, "").into())),
            // PostgreSQL's states say so of a grant too.
            _ if matches!(value.as_str(), Some("Present" | "Absent")) && names(key) => None,
            _ => match (verb(key), verb(value)) {
                (_, Some(verb)) => (!told(verb, key)).then(|| (key.clone(), verb.into())),
                (Some(verb), _) if changes.field(verb).is_none() => {
                    (!told(verb, value)).then(|| (verb.into(), value.clone()))
                }
                _ => Some((key.clone(), value.clone())),
            },
        }
    };
    changes.iter().filter_map(reworded).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_comment_tells_is_left_out() {
        let changes = Map::new().with("bob", "removed").with("/home/bob", "removed");
        assert_eq!(
            planned(&changes, "remove the user bob"),
            Map::new().with("/home/bob", "remove")
        );
        let changes = Map::new().with("removed", "/srv/a");
        assert_eq!(planned(&changes, "remove /srv/ab"), Map::new().with("remove", "/srv/a"));
        let file = Map::new().with("diff", "New file").with("contents", "removed");
        assert_eq!(planned(&file, "create /a"), file);
    }
}
