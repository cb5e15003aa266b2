//! INI, JSON and YAML files, whose layout may change, but no other value.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{edit_files, pick, scatter};
use crate::support::{Invocation, Project};

const READ_INI: &str = "
import configparser
def read(text):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text.replace('\\r\\n', '\\n'))
    return {name: dict(parser[name]) for name in parser.sections()}
";
/// Numbers stay text, so that none is rounded.
const READ_JSON: &str = "
def pairs(items):
    assert len(dict(items)) == len(items), items
    return dict(items)
def read(text):
    number = lambda digits: {'number': digits}
    return json.loads(text, parse_int=number, parse_float=number, object_pairs_hook=pairs)
";

/// What Python's `read` makes of each file, before and after.
fn read_with_python(reader: &str, files: &[(String, String)]) -> Vec<(Value, Value)> {
    let project = Project::new();
    project.write_bytes("files", json!(files).to_string().as_bytes());
    let script = format!(
        "import json, sys{reader}\n\
         print(json.dumps([[read(text) for text in pair] for pair in json.load(open(sys.argv[1], 'rb'))]))"
    );
    let python = Invocation::new("python3").args(["-c", &script]).args([project.path("files")]);
    serde_json::from_value(python.run().assert_exit(0).json()).unwrap()
}

fn ini(rng: &mut Rng) -> String {
    let mut parts = Vec::new();
    for name in ["main2", "main", "main.extra"] {
        parts.push(format!("[{name}]{}", pick(rng, &["", "~", "_; live", "~# old"])));
        let mut options = vec![
            pick(rng, &["port~=~80~", "port~=~80\n  81\n# more\n  82", "#port = 1"]),
            "ports~=~1",
            "export~=~port=2",
            "url: http://a/?b=c",
            "needs~=\n    a>=1\n    b = c:d",
            "list~=~one\n  two=2\n  [3, 4]",
        ];
        rng.shuffle(&mut options);
        parts.extend(options.into_iter().take(rng.usize(1..7)).map(String::from));
    }
    scatter(rng, &Vec::from_iter(parts.iter().map(String::as_str)), &[])
}

#[test]
fn ini_files() {
    type Edit = fn(&mut Value);
    let cases: [(&str, Value, Edit); 5] = [
        ("options_present", json!({"main": {"port": 9}}), |it| it["main"]["port"] = json!("9")),
        ("options_present", json!({"main": {"port": "a\nb=c\n"}}), |it| {
            it["main"]["port"] = json!("a\nb=c");
        }),
        ("options_absent", json!({"main": ["port"]}), |it| {
            it["main"].as_object_mut().unwrap().remove("port");
        }),
        ("sections_absent", json!(["main"]), |it| drop(it.as_object_mut().unwrap().remove("main"))),
        ("sections_present", json!(["main", "mai"]), |it| it["mai"] = json!({})),
    ];
    for (function, sections, edit) in cases {
        let generate = |rng: &mut _| (ini(rng), json!({"sections": sections}));
        let files = edit_files(&format!("ini.{function}"), "name", generate);
        for ((mut before, after), texts) in
            read_with_python(READ_INI, &files).into_iter().zip(files)
        {
            edit(&mut before);
            assert_eq!(after, before, "{function} {texts:?}");
        }
    }
}

#[test]
fn merged_json() {
    let values = [
        "1.10",
        "1e3",
        "-0",
        "123456789012345678901234567890",
        "0.12345678901234567890123",
        "null",
        r#""7 \" -8""#,
        "[1,~2.0,~{~}]",
        "true",
    ];
    let files = edit_files("file.serialize", "name", |rng| {
        let [a, b, c] = [(); 3].map(|()| pick(rng, &values));
        let text =
            format!("{{~\"80\":~{a},\n~\"log\"~:~{{\"level\": {b},\n\"levels\":~{c}}}\n}}\n");
        let dataset = json!({"log": {"level": "info"}});
        let arguments = json!({"serializer": "json", "merge_if_exists": true, "dataset": dataset});
        (super::spaced(rng, &text), arguments)
    });
    for (mut before, after) in read_with_python(READ_JSON, &files) {
        before["log"]["level"] = json!("info");
        assert_eq!(after, before);
    }
}

#[test]
fn merged_yaml() {
    let values = [
        "0644",
        "0o17",
        "0x1F",
        "1.10",
        "1e3",
        "'1e3'",
        "'089'",
        "on",
        "'on'",
        "No",
        "12:30",
        "",
        "2020-01-02",
        "'2020-01-02'",
        "[010, \"y\", yes]",
        "!!str 5",
        "é # note",
        "{on: 1.0}",
    ];
    let files = edit_files("file.serialize", "name", |rng| {
        let [a, b, c] = [(); 3].map(|()| pick(rng, &values));
        let text = format!("# top\non:   {a}\n\nlog:\n    levels: {b}\n    level: {c}\n");
        (text, json!({"merge_if_exists": true, "dataset": {"log": {"level": "info"}}}))
    });
    let read = |text: &str| {
        let bytes = Vec::from_iter(text.chars().map(|c| c as u8));
        serde_yaml::from_slice::<serde_yaml::Value>(&bytes).unwrap()
    };
    for (before, after) in files {
        let mut wanted = read(&before);
        wanted["log"]["level"] = "info".into();
        assert_eq!(read(&after), wanted, "{before:?} {after:?}");
    }
}
