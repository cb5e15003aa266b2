use base64::prelude::{BASE64_STANDARD, Engine};

use saltmarsh_model::{Map, Value, cut};

use crate::{MASK, Secrets};

fn knowing(secret: &str) -> Secrets {
    let secrets = Secrets::default();
    secrets.add(secret);
    secrets
}

#[test]
fn a_secret_is_found_however_it_is_quoted() {
    let secrets = knowing("pa\"ss'é/1");
    for form in [
        "pa\"ss'é/1",
        "PA\"SS'é/1",
        r#"pa\"ss'é/1"#,
        r#"pa\"ss'\u00e9/1"#,
        "pa\"ss''é/1",
        "pa%22ss%27%C3%A9%2F1",
    ] {
        assert_eq!(secrets.text(&format!("<{form}>")), "<********>", "{form}");
    }
}

#[test]
fn base64_is_found_at_any_alignment_and_when_wrapped() {
    let secret = "correct horse battery staple, and then a good deal more of the same";
    for prefix in ["", "u:", "user"] {
        let mut encoded = BASE64_STANDARD.encode(format!("{prefix}{secret}!"));
        encoded.insert(41, '\n');
        let left = knowing(secret).text(&encoded).replace(MASK, "");
        assert!(left.len() < 20, "{left}");
    }
}

#[test]
fn a_short_secret_is_masked_only_as_a_word() {
    assert_eq!(knowing("an").text("pin=an, changed"), "pin=********, changed");
}

#[test]
fn a_diff_hides_the_value_that_a_secret_replaces() {
    let mut changes = Map::new()
        .with("diff", "@@ -1,3 +1,3 @@\n-port 1\n+port 2\n kept\n-key = old-one\n+key = new-one\n");
    knowing("new-one").map(&mut changes);
    let expected = "@@ -1,3 +1,3 @@\n-port 1\n+port 2\n kept\n-key = ********\n+key = ********\n";
    assert_eq!(changes.field("diff"), Some(&expected.into()));
}

/// Every place at which a secret can be cut, in a few of its forms.
fn halves() -> impl Iterator<Item = (Secrets, String, String)> {
    ["QZJX", "QZ JX&KV", "QZJXKVWQ ZJKXVQ'WZXJ KQVZWJXQ&KZVJWQXK ZQJVXKWZ"].into_iter().flat_map(
        |secret| {
            let escaped = secret.replace('&', "%26").replace(' ', "%20");
            [secret.to_owned(), escaped].into_iter().flat_map(move |form| {
                (1..form.len())
                    .map(move |at| (knowing(secret), form[..at].into(), form[at..].into()))
            })
        },
    )
}

#[test]
fn nothing_of_a_secret_is_left_beside_a_cut() {
    let filler = "some other output. ".repeat(5);
    for (secrets, head, tail) in halves() {
        let output = format!("{filler}{head}{}{tail}{filler}", cut::bytes_left_out(9));
        let diff = format!("@@ -0,0 +1 @@\n+{filler}{head}{}", cut::lines_left_out(9));
        let line = format!("{filler}{head}{tail}");
        let line = cut::start(&line, filler.len() + head.len()).into_owned();
        let mut changes = Map::new().with("stdout", output).with("diff", diff).with("new", line);
        secrets.changes(&mut changes);
        for left in changes.values().map(Value::to_string) {
            assert!(!left.contains(char::is_uppercase) && left.contains("some other"), "{left}");
        }
        let once = changes.clone();
        secrets.changes(&mut changes);
        assert_eq!(changes, once);
    }
}

#[test]
fn a_wrapped_secret_is_found_across_lines_and_at_the_edges_of_a_hunk() {
    for (secrets, head, tail) in halves() {
        let mut diffs = vec![format!("@@ -1,2 +1,2 @@\n key: {head}\n-old\n+  {tail}\n")];
        let is_known = |part: &str| part.matches(char::is_uppercase).count() >= 4;
        // Text is not wrapped in the middle of an escape.
        if head.contains('%') || tail.contains('%') {
            continue;
        }
        diffs.extend(is_known(&head).then(|| format!("@@ -4 +4 @@\n-a\n+b\n key: {head}\n")));
        diffs.extend(is_known(&tail).then(|| format!("@@ -4 +4 @@\n   {tail}\n-a\n+b\n")));
        for diff in diffs {
            let mut changes = Map::new().with("diff", &diff);
            secrets.changes(&mut changes);
            let left = changes[0].to_string();
            assert!(!left.contains(char::is_uppercase), "{left}");
            assert_eq!(left.lines().count(), diff.lines().count(), "{left}");
        }
    }
}

#[test]
fn a_secret_that_yaml_makes_a_number_is_still_masked() {
    for (secret, number) in [
        ("07123456", Value::Int(7_123_456)),
        ("0x1F", 31.into()),
        ("1:30", 90.into()),
        ("1.50", 1.5.into()),
    ] {
        let mut data = Value::from(vec![number.clone(), format!("pin: {number}").into(), 8.into()]);
        knowing(secret).value(&mut data);
        assert_eq!(data.to_string(), "['********', 'pin: ********', 8]");
    }
}

#[test]
fn our_own_keys_and_statuses_are_no_secrets() {
    let secrets = knowing("1");
    ["code", "new", "diff"].into_iter().for_each(|secret| secrets.add(secret));
    let mut changes = (Map::new().with("retcode", 1).with("/code", Map::new().with("new", 1)))
        .with("diff", "@@ -1 +1 @@\n+code\n");
    secrets.changes(&mut changes);
    let expected =
        r"{'retcode': 1, '/********': {'new': '********'}, 'diff': '@@ -1 +1 @@\n+********\n'}";
    assert_eq!(Value::from(changes).to_string(), expected);
}

#[test]
fn entries_whose_keys_are_masked_alike_are_all_kept() {
    let secrets = knowing("alpha");
    secrets.add("omega");
    let mut data = Map::new().with("alpha", "a").with("omega", "b");
    secrets.map(&mut data);
    assert_eq!(Value::from(data).to_string(), "{'********': 'a', '******** (2)': 'b'}");
}

#[test]
fn a_short_secret_is_not_pieced_together_from_other_words() {
    assert_eq!(knowing("root").text("zero other"), "zero other");
    assert_eq!(knowing("1226").text("2026-12-26"), "2026-12-26");
}

#[test]
fn secrets_that_become_known_one_by_one_are_all_masked() {
    let (secrets, mut text) = (Secrets::default(), String::new());
    for number in 0..20 {
        secrets.add(&format!("key{number}z"));
        text += &format!("key{number}z ");
        assert_eq!(secrets.text(&text), "******** ".repeat(number + 1));
    }
}

#[test]
fn the_parts_into_which_yaml_breaks_a_secret_are_masked() {
    assert_eq!(knowing("qzqz, jxjx: kvkv").text("argument `jxjx`"), "argument `********`");
    assert_eq!(knowing(r#"{"a": 1, "type": "b"}"#).text(r#""type""#), r#""type""#);
}
