use super::Bench;
use crate::support::Lab;

#[test]
fn a_section_moves_or_goes_without_its_neighbours() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    // Only the files are edited, so a stand-in for dnf will do.
    bench.sh(r"cd /usr/bin; ln -s true dnf; ln -s true rpm; : > /var/lib/dpkg/status
        mkdir /etc/yum.repos.d; cd /etc/yum.repos.d
        printf '[a]\nbaseurl=x\n\n# about b\n[b] # live\nbaseurl = y\n' > old.repo");
    let read = |file: &str| bench.sh(&format!("cat /etc/yum.repos.d/{file}"));
    bench.converge("a: {pkgrepo.managed: [file: /etc/yum.repos.d/new.repo]}", &["a"]);
    assert_eq!(read("new.repo"), "[a]\nbaseurl=x\nenabled=1");
    assert_eq!(read("old.repo"), "# about b\n[b] # live\nbaseurl = y");
    bench.converge("{a: pkgrepo.absent, b: pkgrepo.absent}", &["a", "b"]);
    assert_eq!(read("*"), "# about b");
}
