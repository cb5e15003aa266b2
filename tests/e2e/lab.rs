//! The lab's own checks, which other tests rely on.

use crate::support::Lab;

#[test]
fn leftovers_are_noticed_and_a_reset_removes_them() {
    let Some(lab) = Lab::up(1) else { return };
    assert_eq!(lab.leftovers(), [""; 0]);

    lab.write("h1", "/etc/.motd.saltmarsh-1", "half a file");
    lab.sh("h1", "mkdir /var/lib/saltmarsh; cd /var/lib/saltmarsh; exec 9>lock; flock 9; cp /bin/sleep runner; setsid -f $PWD/runner 600 >/dev/null 2>&1");
    let found = lab.leftovers().join("\n");
    for expected in ["file /etc/.motd.saltmarsh-1", "lock /var/lib/saltmarsh/lock", "runner 600"] {
        assert!(found.contains(expected), "{expected} is not in:\n{found}");
    }

    lab.reset();
    lab.assert_clean();
}
