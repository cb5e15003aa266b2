use super::Bench;
use crate::support::Lab;

fn mounted(arguments: &str) -> String {
    format!("m: {{mount.mounted: [name: /srv/m, mkmnt: true, {arguments}]}}")
}

#[test]
fn a_bind_mount_follows_its_source() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench
        .sh("cd /srv; mkdir old 'n w'; mount -t tmpfs t 'n w'; mkdir 'n w/in'; ln -s 'n w/in' link
        echo old > old/which; echo new > link/which");
    let bind = |source: &str| mounted(&format!("device: {source}, fstype: none, opts: bind"));
    bench.converge(&bind("/srv/old"), &["m"]);
    bench.converge(&bind("/srv/link"), &["m"]);
    assert_eq!(bench.sh("cat /srv/m/which; grep -c /srv/m /proc/mounts"), "new\n1");
    bench.refuse(&bind("/srv/typo"), &[("m", "/srv/typo does not exist")]);

    let unbind = |source: &str| format!("/srv/m: {{mount.unmounted: [device: {source}]}}");
    bench.converge(&unbind("/srv/old"), &[]);
    bench.sh("mount --bind /srv/link /srv/m");
    bench.converge(&unbind("/srv/link"), &["/srv/m"]);
    assert_eq!(bench.sh("ls /srv/m"), "");
}

#[test]
fn what_is_mounted_already_gets_its_options() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh("mkdir /srv/m; mount -t tmpfs -o size=1m,noexec tmpfs /srv/m; echo kept > /srv/m/f");
    for options in ["size=8m,noexec", "size=8m,exec", "size=10%", "size=50%", "size=5000,mode=750"]
    {
        let state = format!("device: tmpfs, fstype: tmpfs, persist: false, opts: '{options}'");
        bench.converge(&mounted(&state), &["m"]);
    }
    assert_eq!(bench.sh("findmnt -no SIZE /srv/m").trim(), "8K");
    assert_eq!(bench.sh("stat -c %a /srv/m; cat /srv/m/f"), "750\nkept");
}

/// A tmpfs stands in for the btrfs, with the names that the kernel and udev would give it.
#[test]
fn any_device_of_a_btrfs_stands_for_it() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh("mount -t tmpfs none /sys/fs; mkdir -p /srv/m /dev/disk/by-uuid
        for path in u/devices/one u/devices/two v/devices/three; do
          mkdir -p /sys/fs/btrfs/$path; touch /dev/${path##*/}
        done
        ln -s ../../two /dev/disk/by-uuid/u; mount -t tmpfs /dev/one /srv/m");
    let state = |device: &str| mounted(&format!("device: {device}, fstype: tmpfs, persist: false"));
    bench.converge(&state("UUID=u"), &[]);
    bench.converge(&state("/dev/three"), &["m"]);
}
