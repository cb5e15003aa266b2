//! Processors, memory, disks and firmware.

use std::path::Path;

use saltmarsh_model::{Map, Value};

use super::{names_in, read, read_start};

/// Grains, and the files under /sys/class/dmi/id that hold them.
const FIRMWARE: &[(&str, &str)] = &[
    ("biosvendor", "bios_vendor"),
    ("biosversion", "bios_version"),
    ("biosreleasedate", "bios_date"),
    ("boardname", "board_name"),
    ("manufacturer", "sys_vendor"),
    ("productname", "product_name"),
    ("serialnumber", "product_serial"),
    ("uuid", "product_uuid"),
];

pub(super) fn add(grains: &mut Map) {
    add_processors(grains);
    add_memory(grains);
    add_disks(grains);
    for (grain, file) in FIRMWARE {
        if let Some(value) = read(format!("/sys/class/dmi/id/{file}")) {
            grains.set(*grain, value);
        }
    }
    grains.set("efi", Path::new("/sys/firmware/efi").exists());
}

fn add_processors(grains: &mut Map) {
    // The kernel is slow to describe many processors, and the first tells all but their number.
    let first = read_start("/proc/cpuinfo", 4096).unwrap_or_default();
    let model = field(&first, "model name").or_else(|| field(&first, "Processor"));
    let flags = field(&first, "flags").or_else(|| field(&first, "Features"));
    let online = read("/sys/devices/system/cpu/online").and_then(|list| count_listed(&list));
    let described = || {
        let all = read("/proc/cpuinfo").unwrap_or_default();
        all.lines().filter(|line| line.starts_with("processor")).map(|_| 1).sum()
    };
    grains.set("num_cpus", online.unwrap_or_else(described));
    grains.set("cpu_model", model.unwrap_or("Unknown"));
    grains.set("cpu_flags", flags.unwrap_or_default().split_whitespace().collect::<Value>());
}

fn add_memory(grains: &mut Map) {
    let memory = read("/proc/meminfo").unwrap_or_default();
    for (grain, key) in [("mem_total", "MemTotal"), ("swap_total", "SwapTotal")] {
        let size = field(&memory, key).and_then(|size| size.strip_suffix(" kB")?.parse().ok());
        grains.set(grain, size.unwrap_or(0_u64) / 1024);
    }
}

fn add_disks(grains: &mut Map) {
    let block = Path::new("/sys/block");
    let is_real = |name: &String| {
        block.join(name).read_link().is_ok_and(|to| !to.iter().any(|part| part == "virtual"))
    };
    let rotates =
        |name: &String| read(block.join(name).join("queue/rotational")).as_deref() == Some("1");
    let (disks, ssds): (Vec<_>, Vec<_>) =
        names_in(block).into_iter().filter(is_real).partition(rotates);
    grains.set("disks", disks);
    grains.set("ssds", ssds);
}

/// The value on the first line that reads `key: value`.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

/// How many numbers a list such as `0-3,8` names.
fn count_listed(list: &str) -> Option<u64> {
    let count = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        u64::from(last.parse::<u32>().ok()?).checked_sub(first.parse().ok()?).map(|gap| gap + 1)
    };
    list.split(',').map(count).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_processors_in_ranges() {
        for (list, count) in [("0", Some(1)), ("0-3,8,10-11", Some(7)), ("", None), ("3-1", None)] {
            assert_eq!(count_listed(list), count, "{list}");
        }
    }
}
