use super::{Bench, HOST};
use crate::support::Lab;

/// A signed repository in /srv/signed, with version 2.0 of lab-hello.
const SIGNED: &str = r"
    apt-get install -qq -y gpg gpg-agent
    mkdir -p /srv/signed /tmp/deb/DEBIAN && cd /srv/signed
    printf 'Package: lab-hello\nVersion: 2.0\nArchitecture: all\n' | tee /tmp/deb/DEBIAN/control > Packages
    dpkg-deb --build /tmp/deb hello.deb
    sum() { sha256sum $1 | cut -d' ' -f1; }
    printf 'Filename: ./hello.deb\nSize: %s\nSHA256: %s\n' $(stat -c %s hello.deb) $(sum hello.deb) >> Packages
    printf 'Date: %s\nSHA256:\n %s %s Packages\n' 'Thu, 01 Jan 2015 00:00:00 UTC' $(sum Packages) $(stat -c %s Packages) > Release
    gpg -q --batch --passphrase '' --quick-generate-key lab@example.invalid ed25519
    gpg -q --clearsign -o InRelease Release
    gpg --export --armor > /srv/key.asc
    gpgconf --kill gpg-agent
";

#[test]
fn a_signed_repository_in_both_forms() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&["gpg", "gpg-agent"]);
    bench.sh(SIGNED);
    let line = "deb [signed-by=/etc/apt/keyrings/lab.gpg] file:/srv/signed ./";
    let state = |function: &str, name: &str, more: &str| {
        format!("repo: {{pkgrepo.{function}: [name: '{name}', {more}]}}")
    };
    let file = "file: /etc/apt/sources.list.d/lab.sources";
    bench.converge(&state("managed", line, &format!("{file}, key_url: /srv/key.asc")), &["repo"]);
    assert_eq!(
        bench.sh("cat /etc/apt/sources.list.d/lab.sources"),
        "Types: deb\nURIs: file:/srv/signed\nSuites: ./\nSigned-By: /etc/apt/keyrings/lab.gpg"
    );

    let survey = "find /var/lib/apt /var/cache/apt /var/log/apt -printf '%p %T@\n'";
    let before = bench.sh(survey);
    let plan = bench.run("lab-hello: pkg.latest", &["apply", "main", "--test"]);
    assert_eq!(plan.state(HOST, "lab-hello")["changes"]["lab-hello"]["new"], "2.0");
    assert_eq!(bench.sh(survey), before);
    bench.converge("lab-hello: pkg.latest", &["lab-hello"]);

    bench.converge(&state("managed", line, "disabled: true, refresh: true"), &["repo"]);
    assert!(!bench.sh("apt-cache policy").contains("/srv/signed"));
    bench.converge(&state("absent", "deb file:/srv/signed/ ./", ""), &["repo"]);
    assert!(!bench.lab.exists(HOST, "/etc/apt/sources.list.d/lab.sources"));

    let plain = "deb file:/srv/signed ./";
    bench.converge(&state("managed", plain, "key_url: /srv/key.asc, refresh: true"), &["repo"]);
    assert_eq!(bench.sh("tail -1 /etc/apt/sources.list"), plain);
    let fingerprint =
        bench.sh("gpg --show-keys --with-colons /srv/key.asc | grep ^fpr | cut -d: -f10");
    bench.converge(&state("absent", plain, &format!("keyid: '{fingerprint}'")), &["repo"]);
    assert_eq!(bench.sh("ls /etc/apt/trusted.gpg.d | grep -c signed || true"), "0");
    bench.refuse(&state("managed", plain, "key_text: nonsense"), &[("repo", "not an OpenPGP")]);
    let (ppa, list) = (
        "deb http://launchpad.invalid/ann/tools/ubuntu jammy main",
        "/etc/apt/sources.list.d/ann.list",
    );
    bench.sh(&format!("echo {ppa} > {list}"));
    bench.converge(&state("managed", "ppa:ann/tools", "disabled: true"), &["repo"]);
    assert_eq!(bench.sh(&format!("cat {list}")), format!("# {ppa}"));
    bench.lab.assert_clean();
}

#[test]
fn a_repository_is_written_as_a_block_and_moves_to_its_file() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    let read = |file: &str| bench.sh(&format!("cat /etc/apt/sources.list.d/{file}"));
    let state = |file: &str| {
        format!(
            "
            repo:
              pkgrepo.managed:
                - name: |
                    deb [signed-by=/k.gpg]
                    http://a.invalid stable main
                - file: /etc/apt/sources.list.d/{file}
            "
        )
    };
    bench.converge(&state("a.list"), &["repo"]);
    assert_eq!(read("a.list"), "deb [signed-by=/k.gpg] http://a.invalid stable main");
    let removal = "/etc/apt/sources.list.d/a.list: file.absent";
    bench.converge(&(state("a.sources") + removal), &["repo"]);
    let stanza = |suites: &str| {
        format!(
            "Types: deb\nURIs: http://a.invalid\nSuites: {suites}\nComponents: main\nSigned-By: /k.gpg"
        )
    };
    assert_eq!(read("a.*"), stanza("stable"));

    bench.sh("sed -i 's/stable/old stable new/; 1i # mine' /etc/apt/sources.list.d/a.sources");
    bench.converge(&state("b.list"), &["repo"]);
    assert_eq!(read("a.sources"), format!("# mine\n{}", stanza("old new")));
    bench.converge(
        "r: {pkgrepo.managed: [name: deb http://a.invalid new main, disabled: true]}",
        &["r"],
    );
    assert_eq!(
        read("a.sources"),
        format!("# mine\n{}\n\n{}\nEnabled: no", stanza("old"), stanza("new"))
    );
}
