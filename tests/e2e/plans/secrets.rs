use super::disk;
use crate::support::{Finished, Invocation, Project};

const AGE_MARKER: &str = "Zq9agekey\"'marker\\é";
const GPG_MARKER: &str = "Xw7gpgmarker\nKv3secondline";
const OLD_MARKER: &str = "Yy5oldmarker";
/// Parts of each marker, plain and in base64 (as `printf %s MARKER | base64` begins).
const TRACES: [&str; 6] =
    ["Zq9age", "Xw7gpg", "Kv3second", "Yy5old", "WnE5YWdla2V5", "WHc3Z3BnbWFy"];

pub fn encrypt(project: &Project, value: &str) -> String {
    project.saltmarsh(&["secret", "keygen"]).run().assert_exit(0);
    project
        .saltmarsh(&["secret", "encrypt"])
        .stdin(value)
        .run()
        .assert_exit(0)
        .stdout
        .trim()
        .to_owned()
}

/// A key ring of its own. Its agent ends with it.
struct Gpg(tempfile::TempDir);

impl Gpg {
    fn new() -> Self {
        let gpg = Self(tempfile::tempdir().unwrap());
        gpg.tool("gpg")
            .args(["--batch", "--passphrase", "", "--quick-generate-key", "salt", "future-default"])
            .run()
            .assert_exit(0);
        gpg
    }

    fn tool(&self, name: &str) -> Invocation {
        Invocation::new(name).env("GNUPGHOME", self.0.path())
    }

    fn pillar(&self, value: &str) -> String {
        let message = self
            .tool("gpg")
            .args(["--armor", "--encrypt", "--recipient", "salt"])
            .stdin(value)
            .run();
        format!(
            "#!yaml|gpg\nother: |\n  {}\n",
            message.assert_exit(0).stdout.trim().replace('\n', "\n  ")
        )
    }
}

impl Drop for Gpg {
    fn drop(&mut self) {
        self.tool("gpgconf").args(["--kill", "gpg-agent"]).run();
    }
}

#[test]
fn no_marker_reaches_any_output_or_stored_file() {
    let (project, gpg) = (Project::new(), Gpg::new());
    project
        .pillar("top.sls", "base: {'*': [age, gpg]}")
        .pillar("age.sls", &format!("token: {}", encrypt(&project, AGE_MARKER)));
    project.write_bytes("pillar/gpg.sls", gpg.pillar(GPG_MARKER).as_bytes());
    project.write("saltmarsh.yaml", &format!("gpg_keydir: {}", gpg.0.path().display()));
    project
        .write("root/config", &format!("token = {OLD_MARKER}\n"))
        .write("root/hidden", OLD_MARKER);
    project.state("config.j2", "token = {{ pillar.token }}\n{{ pillar.other }}\n{{ pillar | json }}\n{{ pillar.token | base64_encode }}\n");
    project.state("broken.j2", "{{ pillar[pillar.token].x }}").state("main.sls", r#"
        config:
          file.managed: [{name: $ROOT/config}, {source: salt://config.j2}, {template: jinja}]
        hidden:
          file.managed: [{name: $ROOT/hidden}, {contents: plain}, {show_changes: false}]
        broken:
          file.managed: [{name: $ROOT/broken}, {source: salt://broken.j2}, {template: jinja}]
        noisy:
          cmd.run:
            - name: {{ ('cat $ROOT/config; base64 -w 30 $ROOT/config >&2; false # ' ~ pillar.other) | json }}
        {{ pillar.token | json }}:
          test.fail_with_changes: [{comment: {{ pillar.other | json }} }]
        mistyped:
          file.directory: [{name: $ROOT/folder}, {mode: {{ pillar.token | json }} }]
    "#);
    project.state("syntax.sls", "a:\n  b: [{{ pillar.other }} {{ pillar.token }}\n c");
    project.state("raised.sls", "{{ raise(pillar.token ~ pillar.other) }}");

    let mut runs: Vec<Finished> = Vec::new();
    for format in ["text", "json", "yaml"] {
        for command in [
            "plan main",
            "apply syntax",
            "apply raised",
            "show pillar",
            "show lowstate main",
            "check",
        ] {
            runs.push(
                project
                    .local(&command.split(' ').collect::<Vec<_>>())
                    .args(["--out", format])
                    .run(),
            );
        }
    }
    runs.push(project.local(&["show", "graph", "main", "--out", "dot"]).run());
    runs.push(project.local(&["plan", "main", "-o", "plan"]).run());
    runs.push(project.saltmarsh(&["apply", "--plan", "plan"]).in_terminal().run());
    runs.last().unwrap().assert_exit(1).assert_says("+token = ********");
    for format in ["text", "json", "markdown", "html"] {
        for command in [&["show", "plan", "plan"][..], &["runs", "show"]] {
            runs.push(project.saltmarsh(command).args(["--out", format]).run());
            runs.last().unwrap().assert_exit(0).assert_says("********");
        }
    }

    assert!(
        project.read("root/config").starts_with(&format!("token = {AGE_MARKER}\n{GPG_MARKER}\n"))
    );
    let stored = disk(&project.path(""))
        .into_iter()
        .filter(|(path, _)| !path.starts_with(project.path("root")));
    let stored: Vec<_> = stored
        .map(|(path, (_, _, bytes))| (path, String::from_utf8_lossy(&bytes).into_owned()))
        .collect();
    for trace in TRACES {
        for run in &runs {
            run.assert_never_says(trace);
        }
        stored
            .iter()
            .for_each(|(path, text)| assert!(!text.contains(trace), "{trace} in {path:?}"));
    }
}

#[test]
fn a_gpg_value_is_read_though_its_signer_is_unknown() {
    let (project, gpg, signer) = (Project::new(), Gpg::new(), Gpg::new());
    let public = gpg.tool("gpg").args(["--armor", "--export"]).run().stdout;
    project.write("recipient", &public);
    let sign = signer.tool("gpg").args(["--batch", "--armor", "--sign", "--encrypt"]);
    let message = sign.args(["--recipient-file".into(), project.path("recipient")]).stdin("1234");
    let message = message.run().assert_exit(0).stdout.trim().replace('\n', "\n  ");
    project.common_pillar(&format!("#!yaml|gpg\npin: |\n  {message}\n"));
    project.state("main.sls", "$ROOT/pin: {file.managed: [contents_pillar: pin]}");
    let apply = |keys: &Gpg| {
        project.local(&["apply", "main"]).args(["--gpg-keydir".as_ref(), keys.0.path()]).run()
    };
    apply(&signer).assert_exit(3).assert_says("cannot decrypt");
    apply(&gpg).assert_exit(0);
    assert_eq!(project.read("root/pin"), "1234\n");
}

#[test]
fn a_plan_with_secrets_gives_away_no_key_to_its_hashes() {
    let (project, gpg) = (Project::new(), Gpg::new());
    project.state("main.sls", "$ROOT/pin:\n  file.managed: [{contents_pillar: other}]\n");
    let elsewhere = || {
        project
            .saltmarsh(&["apply", "--plan", "plan"])
            .env("SALTMARSH_STATE_DIR", project.path("elsewhere"))
    };

    project.common_pillar("").write_bytes("pillar/common.sls", gpg.pillar("1234").as_bytes());
    let plan = project
        .local(&["plan", "main", "-o", "plan"])
        .args(["--gpg-keydir".as_ref(), gpg.0.path()]);
    plan.run().assert_exit(2);
    let plain_hash = Invocation::new("sha256sum").stdin("1234\n").run().stdout[..64].to_owned();
    assert!(
        !project.read("plan").contains(&plain_hash) && !project.read("plan").contains("\"open\":")
    );
    elsewhere().run().assert_exit(3).assert_says("only where it was made");
    plan.env("SALTMARSH_PLAN_KEY", "shared").run().assert_exit(2);
    elsewhere().env("SALTMARSH_PLAN_KEY", "shared").run().assert_exit(0);

    project.common_pillar(&format!("other: {}", encrypt(&project, "4321")));
    project.local(&["plan", "main", "-o", "plan"]).run().assert_exit(2);
    elsewhere()
        .env("SALTMARSH_IDENTITY", project.path("none"))
        .run()
        .assert_exit(3)
        .assert_says("no age identity");
    elsewhere().run().assert_exit(0);
    assert_eq!(project.read("root/pin"), "4321\n");
}

#[test]
fn secrets_are_edited_and_rekeyed_in_place() {
    let project = Project::new();
    let kept = encrypt(&project, "kept\n");
    project.common_pillar(&format!(
        "# remark\nkept: {kept}\nedited: {}\n",
        encrypt(&project, "before")
    ));
    project.state("main.sls", "$ROOT/out:\n  file.managed:\n    - contents: {{ [pillar.kept, pillar.edited, pillar.added] | json }}\n");
    let edit = |script: &str| {
        project.write_executable("editor", &format!("#!/bin/sh\n{script}\n"));
        project
            .saltmarsh(&["secret", "edit", "pillar/common.sls"])
            .env("EDITOR", "./editor")
            .env("XDG_RUNTIME_DIR", project.path("root"))
            .run()
    };
    edit(r#"sed -i s/before/after/ "$1"; printf '%s\n' 'added: DEC["a ] \"b\""]' >>"$1""#)
        .assert_exit(0);
    let stored = project.read("pillar/common.sls");
    assert!(
        stored.starts_with(&format!("# remark\nkept: {kept}\nedited: ENC[age,"))
            && !stored.contains("DEC[")
    );
    assert_eq!(project.path("root").read_dir().unwrap().count(), 0);
    edit(r#"echo 'bad: DEC[unquoted]' >>"$1""#)
        .assert_exit(3)
        .assert_says("line 5")
        .assert_says("your edits are in");
    assert_eq!(project.read("pillar/common.sls"), stored);

    let colleague = |arguments: &[&str]| {
        project.local(arguments).env("SALTMARSH_IDENTITY", project.path("colleague")).run()
    };
    project.write("age-recipients.txt", &colleague(&["secret", "keygen"]).stdout);
    colleague(&["apply", "main"])
        .assert_exit(3)
        .assert_says("common.sls:2")
        .assert_says("not encrypted for your key");
    colleague(&["check"]).assert_exit(0);
    project.saltmarsh(&["secret", "rekey"]).run().assert_exit(0).assert_says("3 secrets in 1 file");
    colleague(&["apply", "main"]).assert_exit(0);
    assert_eq!(project.read("root/out"), "kept\nafter\na ] \"b\"\n");
    project.local(&["apply", "main"]).run().assert_exit(3);
}

#[test]
fn an_edit_does_not_undo_what_was_saved_meanwhile() {
    let project = Project::new();
    project.write("secrets", &format!("a: {}\n", encrypt(&project, "one")));
    let editor = "#!/bin/sh\necho 'b: mine' >>\"$1\"; echo 'c: theirs' >>secrets\n";
    let edit = project.write_executable("editor", editor).saltmarsh(&["secret", "edit", "secrets"]);
    let run = edit.env("EDITOR", "./editor").env("XDG_RUNTIME_DIR", project.path("root")).run();
    run.assert_exit(3).assert_says("while you edited it").assert_says("your edits are in");
    assert!(project.read("secrets").ends_with("]\nc: theirs\n"));
}

#[test]
fn rekey_passes_over_no_secret_that_a_run_would_read() {
    let project = Project::new();
    let token = encrypt(&project, "value");
    let line = format!("sudo_password: {token}\n");
    let files = ["saltmarsh.yaml", "group_vars/all.yml", "host_vars/h/own", "pillar/common.sls"];
    for file in files {
        project.write(file, &line);
    }
    let rekey = project.write("roster", "h\n").saltmarsh(&["secret", "rekey"]);

    let wide: Vec<u8> = line.encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write_bytes("pillar/wide.sls", &wide);
    rekey.run().assert_exit(3).assert_says("pillar/wide.sls has secrets, but is in UTF-16");
    assert!(files.iter().all(|file| project.read(file) == line));

    project.write("pillar/wide.sls", "");
    rekey.run().assert_exit(0).assert_says("4 secrets in 4 files");
    assert!(files.iter().all(|file| !project.read(file).contains(&token)));
    rekey.args(["pillar", "pillar/common.sls"]).run().assert_says("1 secret in 1 file");
}
