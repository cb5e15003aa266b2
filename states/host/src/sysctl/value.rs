//! The kernel prints a value in a form of its own.

use std::collections::BTreeSet;
use std::net::Ipv6Addr;

/// The ends of the names that hold numbers and ranges, such as `80,8000-8010`.
const RANGES: [&str; 2] = ["_reserved_ports", "watchdog_cpumask"];
/// Those that hold a mask in hex, which is padded and has commas.
const MASKS: [&str; 2] = ["_cpu_bitmap", "_default_mask"];
/// Those that hold milliseconds, which are rounded up to the clock's tick.
const MILLISECONDS: [&str; 3] = ["_ms", "icmp_ratelimit", "icmp/ratelimit"];
/// In milliseconds, at 100 and 250 Hz.
const TICKS: [i128; 2] = [10, 4];

/// As in C: `0x10` is hex, and `010` octal.
fn number(word: &str) -> Option<i128> {
    match word.strip_prefix("0x").or(word.strip_prefix("0X")) {
        Some(hex) => i128::from_str_radix(hex, 16).ok(),
        None => i128::from_str_radix(word, if word.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

fn members(list: &str) -> Option<BTreeSet<u16>> {
    let bound = |text: &str| u16::try_from(number(text.trim())?).ok();
    let mut members = BTreeSet::new();
    for range in list.split(',').filter(|range| !range.trim().is_empty()) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        members.extend(bound(first)?..=bound(last)?);
    }
    Some(members)
}

/// Whether writing `wanted` to the parameter at `path` would leave it as `live`.
pub fn is_same(path: &str, wanted: &str, live: &str) -> bool {
    let is_in = |ends: &[&str]| ends.iter().any(|end| path.ends_with(end));
    let numbers = |text: &str| text.split_whitespace().map(number).collect::<Option<Vec<_>>>();
    let mask = |text: &str| text.replace(',', "").trim_start_matches('0').to_lowercase();
    let words = |text| BTreeSet::from_iter(str::split_whitespace(text));
    match (numbers(wanted), numbers(live)) {
        _ if wanted.split_whitespace().eq(live.split_whitespace()) => true,
        _ if is_in(&RANGES) => members(wanted).is_some_and(|it| Some(it) == members(live)),
        _ if is_in(&MASKS) => mask(wanted) == mask(live),
        _ if path.ends_with("allowed_congestion_control") => words(wanted) == words(live),
        _ if path.ends_with("stable_secret") => {
            wanted.parse::<Ipv6Addr>().is_ok_and(|it| Ok(it) == live.parse())
        }
        (Some(wanted), Some(live)) if is_in(&MILLISECONDS) && wanted.len() == 1 => {
            let rounded = |tick: i128| wanted[0].saturating_add(tick - 1) / tick * tick;
            wanted == live || TICKS.iter().any(|tick| live == [rounded(*tick)])
        }
        // Fewer numbers than the parameter has set only the first.
        (Some(wanted), Some(live)) => !wanted.is_empty() && live.starts_with(&wanted),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_spelling_may_differ() {
        for (path, wanted, live, same) in [
            ("ip_local_reserved_ports", "8081,8080,22", "22,8080-8081", true),
            ("ip_local_reserved_ports", "8080", "8080-8081", false),
            ("ip_local_reserved_ports", "", "80", false),
            ("sysrq", "0x10", "16", true),
            ("sysrq", "010", "10", false),
            ("tcp_rmem", "4096 8192", "4096\t8192\t65536", true),
            ("tcp_rmem", "4096 8193", "4096\t8192\t65536", false),
            ("retrans_time_ms", "1001", "1004", true),
            ("retrans_time_ms", "1000", "1004", false),
            ("rps_default_mask", "F", "00000000,0000000f", true),
            ("hostname", "a", "a b", false),
        ] {
            assert_eq!(is_same(path, wanted, live), same, "{path} {wanted}");
        }
    }
}
