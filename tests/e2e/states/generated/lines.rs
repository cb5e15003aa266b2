//! The `file.*` states that edit lines.

use serde_json::json;

use super::{edit_files, managed_lines, pick, scatter, words};

#[test]
fn keyvalue() {
    let alikes = ["minlength~=~1", "xminlen=2", "#~minlen = 3", "a~=~minlen=4", "minlen.x=5"];
    let files = edit_files("file.keyvalue", "name", |rng| {
        let own = [&["~minlen~=~8~"][..], &["minlen~=~14"], &["minlen~=~8", "minlen~=~9"], &[]];
        let (own, separator) = (own[rng.usize(..4)], pick(rng, &["=", " = "]));
        let arguments = json!({
            "key": "minlen", "value": 14, "separator": separator, "append_if_not_found": true
        });
        (scatter(rng, own, &alikes), arguments)
    });
    for (before, after) in files {
        let is_ours = |line: &str| line.split('=').next().unwrap().trim() == "minlen";
        let own = managed_lines(&before, &after, is_ours);
        let values = Vec::from_iter(own.iter().map(|it| it.split_once('=').unwrap().1.trim()));
        assert_eq!(values, ["14"], "{before:?}");
    }
}

#[test]
fn keyvalue_with_white_space_as_separator() {
    let files = edit_files("file.keyvalue", "name", |rng| {
        let text = scatter(rng, &["Port_22~"], &["Ports_1", "GatewayPort_2", "#Port_3"]);
        (text, json!({"key": "Port", "value": 2200, "separator": " "}))
    });
    for (before, after) in files {
        let own = managed_lines(&before, &after, |line| words(line).first() == Some(&"Port"));
        assert_eq!(words(&own.join(" ")), ["Port", "2200"], "{before:?}");
    }
}

#[test]
fn blockreplace() {
    let alikes = [
        "# BEGIN app2\ntheirs\n# END app2",
        "# BEGIN app-db\ntheirs\n# END app-db",
        "# BEGIN app two\ntheirs\n# END app two",
        "# BEGIN app.example~\n\n# END app.example",
    ];
    let files = edit_files("file.blockreplace", "name", |rng| {
        let own = if rng.bool() { &["~# BEGIN app~\nown old\n# END app~"][..] } else { &[] };
        let place = pick(rng, &["append_if_not_found", "prepend_if_not_found"]);
        let arguments = json!({
            "marker_start": "# BEGIN app", "marker_end": "# END app",
            "content": "own 1\nown 2", place: true
        });
        (scatter(rng, own, &alikes), arguments)
    });
    for (before, after) in files {
        let own =
            managed_lines(&before, &after, |it| it.starts_with("own") || it.ends_with(" app"));
        assert_eq!(own, ["# BEGIN app", "own 1", "own 2", "# END app"], "{before:?}");
    }
}

#[test]
fn line() {
    let alikes = ["deny_all;~", "~allow 10.0.0.11;", "allow 10.0.0.1 now;"];
    let cases = [
        (json!({"mode": "ensure", "after": "^anchor"}), "anchor~", 1),
        (json!({"mode": "ensure", "before": "^anchor"}), "anchor~", 1),
        (json!({"mode": "insert", "after": "^anchor"}), "anchor\nallow 10.0.0.2;", 1),
        (json!({"mode": "replace", "match": r"10\.0\.0\.\d;$"}), "~allow 10.0.0.9;", 1),
        (json!({"mode": "delete", "match": r"0\.1;$"}), "~allow 10.0.0.1;", 0),
    ];
    for (mut arguments, own, count) in cases {
        arguments["content"] = json!("allow 10.0.0.1;");
        let generate = |rng: &mut _| (scatter(rng, &[own], &alikes), arguments.clone());
        for (before, after) in edit_files("file.line", "name", generate) {
            let is_ours = |line: &str| ["allow 10.0.0.1;", "allow 10.0.0.9;"].contains(&line);
            let own = managed_lines(&before, &after, is_ours);
            assert_eq!(own, vec!["allow 10.0.0.1;"; count], "{arguments} {before:?}");
        }
    }
}

#[test]
fn replace() {
    let files = edit_files("file.replace", "name", |rng| {
        let own = if rng.bool() { &["port~=~1~"][..] } else { &[] };
        let arguments =
            json!({"pattern": r"^port[ \t]*=.*$", "repl": "port=2", "append_if_not_found": true});
        (scatter(rng, own, &["export~=~1", "ports=1", "#port=2"]), arguments)
    });
    for (before, after) in files {
        let is_ours = |line: &str| line.split('=').next().unwrap().trim() == "port";
        assert_eq!(managed_lines(&before, &after, is_ours), ["port=2"], "{before:?}");
    }
}

#[test]
fn append_and_prepend() {
    for function in ["file.append", "file.prepend"] {
        let files = edit_files(function, "name", |rng| {
            let own = if rng.bool() { &["~umask_027~"][..] } else { &[] };
            let alikes = ["umask027", "#~umask 027", "umask 0277", "umask\n027"];
            (scatter(rng, own, &alikes), json!({"text": "umask 027"}))
        });
        for (before, after) in files {
            let own = managed_lines(&before, &after, |line| words(line) == ["umask", "027"]);
            assert_eq!(own.len(), 1, "{before:?}");
        }
    }
}

#[test]
fn comment_and_uncomment() {
    for (function, own, wanted) in
        [("file.comment", "~debug on", "#debug"), ("file.uncomment", "~#debug on", "debug")]
    {
        let files = edit_files(function, "name", |rng| {
            let alikes = ["debug only", "#debug only", "nodebug on", "# see debug on"];
            (scatter(rng, &[own], &alikes), json!({"regex": "^debug on$"}))
        });
        for (before, after) in files {
            let is_ours = |line: &str| line.trim_start_matches(['#', ' ', '\t']) == "debug on";
            let own = managed_lines(&before, &after, is_ours);
            assert_eq!(words(&own.concat()).concat(), format!("{wanted}on"), "{before:?}");
        }
    }
}
