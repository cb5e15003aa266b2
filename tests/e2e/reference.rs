//! The pages that come from the argument types. `make docs` writes them again.

use std::collections::BTreeMap;

use crate::support::{Project, repository};

const TABLE_MARKS: (&str, &str) =
    ("<!-- supported: make docs writes this table -->\n", "<!-- end of table -->");

fn functions() -> serde_json::Map<String, serde_json::Value> {
    let mut all = Project::new()
        .saltmarsh(&["doc"])
        .json()
        .run()
        .assert_exit(0)
        .json()
        .as_object()
        .unwrap()
        .clone();
    all.shift_remove("common");
    all
}

fn assert_current(page: &str, expected: &str) {
    if std::env::var_os("WRITE_DOCS").is_some() {
        std::fs::write(repository(page), expected).unwrap();
    }
    assert!(
        std::fs::read_to_string(repository(page)).unwrap() == expected,
        "{page} is out of date: run `make docs`"
    );
}

#[test]
fn the_reference_page_is_current() {
    assert_current(
        "docs/reference.md",
        &Project::new().saltmarsh(&["doc", "--out", "markdown"]).run().assert_exit(0).stdout,
    );
}

#[test]
fn the_page_of_execution_functions_is_current() {
    let page = Project::new().saltmarsh(&["doc", "functions", "--out", "markdown"]).run();
    assert_current("docs/functions.md", &page.assert_exit(0).stdout);
}

#[test]
fn the_table_of_supported_functions_is_current() {
    let mut modules: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for name in functions().keys() {
        let (module, function) = name.split_once('.').unwrap();
        modules
            .entry(module.into())
            .or_default()
            .push(format!("[{function}](reference.md#{module}{function})"));
    }
    let rows: String = modules
        .iter()
        .map(|(module, functions)| format!("| `{module}` | {} |\n", functions.join(", ")))
        .collect();
    let page = std::fs::read_to_string(repository("docs/from-salt.md")).unwrap();
    let (start, end) = TABLE_MARKS;
    let (before, after) = (page.split_once(start).unwrap().0, page.split_once(end).unwrap().1);
    assert_current(
        "docs/from-salt.md",
        &format!("{before}{start}| Module | Functions |\n| --- | --- |\n{rows}{end}{after}"),
    );
}

#[test]
fn every_function_has_an_example_that_compiles_and_every_argument_is_explained() {
    let mut faults = Vec::new();
    for (name, entry) in functions() {
        let unexplained = entry["arguments"]
            .as_object()
            .unwrap()
            .iter()
            .filter(|(_, argument)| argument["doc"] == "");
        faults.extend(
            unexplained.map(|(argument, _)| format!("{name}: `{argument}` is not explained")),
        );
        let doc = entry["doc"].as_str().unwrap();
        let examples: Vec<&str> =
            doc.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
        if !examples.iter().any(|example| example.contains(&name)) {
            faults.push(format!("{name} has no example"));
        }
        for example in examples {
            let project = Project::new();
            project.write_bytes("states/main.sls", example.as_bytes());
            for source in example
                .split("salt://")
                .skip(1)
                .map(|rest| rest.split(char::is_whitespace).next().unwrap())
            {
                project.state(
                    &format!("{source}{}", if name == "file.recurse" { "/file" } else { "" }),
                    "",
                );
            }
            let check = project.local(&["check", "main"]).run();
            faults.extend(
                (!check.says("0 errors, 0 warnings")).then(|| format!("{name}: {}", check.stderr)),
            );
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn doc_explains_one_function_and_suggests_a_near_name() {
    let doc = |topic| Project::new().saltmarsh(&["doc", topic]).run();
    doc("file.managed")
        .assert_exit(0)
        .assert_says("  makedirs  boolean, by default false")
        .assert_says("      file.managed:");
    doc("pkg").assert_exit(0).assert_says("pkg.latest").assert_never_says("file.managed");
    doc("file.manged").assert_exit(3).assert_says("did you mean `file.managed`?");
}
