//! The grains `virtual` and `virtual_subtype`.

use saltmarsh_model::Map;

use super::Files;

/// Text in the firmware's vendor or product name, and the hypervisor that it gives away.
const HYPERVISORS: &[(&str, &str)] = &[
    ("VMware", "VMware"),
    ("VirtualBox", "VirtualBox"),
    ("Virtual Machine", "VirtualPC"),
    ("Parallels", "Parallels"),
    ("Xen", "xen"),
    ("Amazon EC2", "Nitro"),
    ("Google Compute Engine", "gce"),
    ("BHYVE", "bhyve"),
    ("KVM", "kvm"),
];

pub(super) fn add(grains: &mut Map, files: Files<'_>) {
    let manager = files("/run/systemd/container")
        .or_else(|| files("/.dockerenv").map(|_| "docker".to_owned()))
        .or_else(|| files("/run/.containerenv").map(|_| "podman".to_owned()));
    let (kind, subtype) = match manager.as_deref() {
        Some("docker") => ("container", Some("Docker")),
        Some("podman") => ("container", Some("Podman")),
        Some("lxc" | "lxc-libvirt") => ("container", Some("LXC")),
        Some("systemd-nspawn") => ("systemd-nspawn", None),
        Some("openvz") => ("openvzve", None),
        other => (hypervisor(files, other.is_some()).unwrap_or("physical"), None),
    };
    grains.set("virtual", kind);
    if let Some(subtype) = subtype {
        grains.set("virtual_subtype", subtype);
    }
}

fn hypervisor(files: Files<'_>, in_container: bool) -> Option<&'static str> {
    let firmware: String = ["sys_vendor", "product_name"]
        .iter()
        .filter_map(|name| files(&format!("/sys/class/dmi/id/{name}")))
        .collect();
    // Salt does not look past a container to the processor.
    let has_kvm_clock = || {
        let clocks = files("/sys/devices/system/clocksource/clocksource0/available_clocksource");
        !in_container && clocks.is_some_and(|clocks| clocks.contains("kvm-clock"))
    };
    (HYPERVISORS.iter().find(|(sign, _)| firmware.contains(sign)).map(|(_, name)| *name))
        .or_else(|| has_kvm_clock().then_some("kvm"))
        .or_else(|| firmware.contains("QEMU").then_some("qemu"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grains::files_of;

    #[test]
    fn tells_containers_hypervisors_and_metal_apart() {
        let vendor = "/sys/class/dmi/id/sys_vendor";
        let clocks = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
        let table: [(&[_], _, _); 6] = [
            (&[(vendor, "Dell Inc.")], "physical", None),
            (&[(vendor, "VMware, Inc.")], "VMware", None),
            (&[(vendor, "QEMU")], "qemu", None),
            (&[(vendor, "QEMU"), (clocks, "kvm-clock tsc")], "kvm", None),
            (&[(vendor, "QEMU"), ("/.dockerenv", "")], "container", Some("Docker")),
            (&[("/run/systemd/container", "lxc")], "container", Some("LXC")),
        ];
        for (files, kind, subtype) in table {
            let mut grains = Map::new();
            add(&mut grains, &files_of(files));
            let text = |grain| grains.field(grain).and_then(|value| value.as_str());
            assert_eq!((text("virtual"), text("virtual_subtype")), (Some(kind), subtype));
        }
    }
}
