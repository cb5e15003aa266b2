//! Each editing state on generated files: it changes only what it manages, another parser reads
//! the wanted value, and a second run changes nothing. `EDITS_SEED` picks other files.

mod data;
mod lines;
mod tables;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::support::Project;

/// How many files each state gets.
const FILES: usize = 40;
/// What no state manages. `¤` becomes a byte that is not UTF-8.
const NOISE: [&str; 7] = ["", "", "  ", "# a comment ", "#\tcaf¤", "#no space", "# é = ü"];

fn random() -> Rng {
    let seed = std::env::var("EDITS_SEED").map_or(1, |seed| seed.parse().unwrap());
    eprintln!("EDITS_SEED={seed}");
    Rng::with_seed(seed)
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// `~` becomes any white space or none, and `_` at least some.
fn spaced(rng: &mut Rng, text: &str) -> String {
    let space = |c| match c {
        '~' => pick(rng, &["", "", " ", "  ", "\t"]).to_owned(),
        '_' => pick(rng, &[" ", " ", "   ", "\t", " \t"]).to_owned(),
        other => other.to_string(),
    };
    text.chars().map(space).collect()
}

/// The `parts` in their order, among noise and look-alikes.
fn scatter(rng: &mut Rng, parts: &[&str], alikes: &[&str]) -> String {
    let mut text = String::new();
    for part in parts.iter().map(Some).chain([None]) {
        for _ in 0..rng.usize(..4) {
            let choices = if rng.bool() && !alikes.is_empty() { alikes } else { &NOISE };
            let line = pick(rng, choices);
            text += &(spaced(rng, line) + "\n");
        }
        text.extend(part.map(|part| spaced(rng, part) + "\n"));
    }
    text
}

/// With LF, CRLF or both, and perhaps no final newline.
fn encode(rng: &mut Rng, text: &str) -> Vec<u8> {
    let (share, mut bytes) = ([0, 0, 50, 100][rng.usize(..4)], Vec::new());
    let is_open = rng.u8(..4) == 0 && !text.ends_with("\n\n");
    for character in text.strip_suffix('\n').filter(|_| is_open).unwrap_or(text).chars() {
        match character {
            '¤' => bytes.push(0xe9),
            '\n' if rng.u8(..100) < share => bytes.extend(b"\r\n"),
            other => bytes.extend(other.to_string().bytes()),
        }
    }
    bytes
}

/// One character for each byte, so that equal text is equal bytes.
fn latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// Checks that the other lines are as they were, and returns the managed ones, trimmed.
#[track_caller]
fn managed_lines(before: &str, after: &str, is_managed: impl Fn(&str) -> bool) -> Vec<String> {
    let others = |text| {
        String::from_iter(str::split_inclusive(text, '\n').filter(|line| !is_managed(line.trim())))
    };
    let (old, new) = (others(before), others(after));
    // A last line is ended when another is added after it.
    let was_ended =
        !old.ends_with('\n') && ["\n", "\r\n"].iter().any(|end| new == old.clone() + end);
    assert!(old == new || was_ended, "other lines changed:\n{before:?}\n{after:?}");
    after.lines().map(str::trim).filter(|line| is_managed(line)).map(Into::into).collect()
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn state(function: &str, arguments: &Value) -> Value {
    let arguments = arguments.as_object().unwrap().iter().map(|(key, value)| json!({key: value}));
    json!({function: Vec::from_iter(arguments)})
}

/// Applies `function` twice to generated files, and returns each as it was and as it is.
/// `path_argument` is the argument that names the file.
#[track_caller]
fn edit_files(
    function: &str,
    path_argument: &str,
    mut generate: impl FnMut(&mut Rng) -> (String, Value),
) -> Vec<(String, String)> {
    let (project, mut rng, mut states, mut before) = (Project::new(), random(), Map::new(), vec![]);
    for index in 0..FILES {
        let (text, mut arguments) = generate(&mut rng);
        let (file, bytes) = (format!("root/{index}"), encode(&mut rng, &text));
        project.write_bytes(&file, &bytes);
        arguments[path_argument] = json!(project.path(&file));
        states.insert(file, state(function, &arguments));
        before.push(latin1(&bytes));
    }
    project.state("main.sls", &format!("#!json\n{}", Value::Object(states)));
    let apply = project.local(&["apply", "main"]).json();
    assert!(!apply.run().assert_exit(0).changed("local").is_empty());
    let read = |index| latin1(&std::fs::read(project.path(&format!("root/{index}"))).unwrap());
    let after = Vec::from_iter((0..FILES).map(read));
    apply.run().assert_exit(0).assert_changed("local", &[]);
    before.into_iter().zip(after).collect()
}
