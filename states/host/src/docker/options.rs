//! A container's options: Salt's name for each, docker's flag, and where `docker inspect` shows it.

use saltmarsh_model::Value;
use serde_json::Value as Json;

use super::values::{self, Read};
use super::{entries, list, text};

pub struct Setting {
    /// Salt's names for it.
    pub names: &'static [&'static str],
    /// Empty if each value is a flag itself.
    pub flag: &'static str,
    pub read: fn(&Value) -> Read,
    pub pointer: &'static str,
    /// Puts what is at `pointer` as `read` does.
    pub show: fn(&Json) -> Vec<String>,
    pub default: Fallback,
}

/// What a container has of an option that its state does not give.
#[derive(Clone, Copy, PartialEq)]
pub enum Fallback {
    Nothing,
    /// The daemon chooses, so it is not compared.
    Daemon,
    /// The daemon may add some to those that are given.
    DaemonAdds,
    Image,
    /// The image's values stay, but for the keys that are given.
    ImageByKey,
}

macro_rules! settings {
    ($($($name:literal)|+ => $flag:literal, $read:ident, $pointer:literal, $show:ident, $default:ident;)+) => {
        pub const SETTINGS: &[Setting] = &[$(Setting {
            names: &[$($name),+],
            flag: $flag,
            read: values::$read,
            pointer: $pointer,
            show: $show,
            default: Fallback::$default,
        }),+];
    };
}

settings! {
    "auto_remove" | "rm" => "rm", flag, "/HostConfig/AutoRemove", plain, Nothing;
    "binds" => "volume", binds, "/HostConfig/Binds", binds, Nothing;
    "cap_add" => "cap-add", capabilities, "/HostConfig/CapAdd", capabilities, Nothing;
    "cap_drop" => "cap-drop", capabilities, "/HostConfig/CapDrop", capabilities, Nothing;
    "cgroup_parent" => "cgroup-parent", one, "/HostConfig/CgroupParent", plain, Daemon;
    "cpu_period" => "cpu-period", number, "/HostConfig/CpuPeriod", plain, Nothing;
    "cpu_quota" => "cpu-quota", number, "/HostConfig/CpuQuota", plain, Nothing;
    "cpu_shares" => "cpu-shares", number, "/HostConfig/CpuShares", plain, Nothing;
    "cpuset_cpus" => "cpuset-cpus", one, "/HostConfig/CpusetCpus", plain, Nothing;
    "cpuset_mems" => "cpuset-mems", one, "/HostConfig/CpusetMems", plain, Nothing;
    "devices" => "device", devices, "/HostConfig/Devices", devices, Nothing;
    "dns" => "dns", several, "/HostConfig/Dns", plain, Nothing;
    "dns_opt" => "dns-option", several, "/HostConfig/DnsOptions", plain, Nothing;
    "dns_search" => "dns-search", several, "/HostConfig/DnsSearch", plain, Nothing;
    "domainname" => "domainname", one, "/Config/Domainname", plain, Daemon;
    "environment" | "env" => "env", variables, "/Config/Env", plain, ImageByKey;
    "extra_hosts" => "add-host", with_colons, "/HostConfig/ExtraHosts", plain, Nothing;
    "group_add" => "group-add", several, "/HostConfig/GroupAdd", plain, Nothing;
    "healthcheck" => "", health_check, "/Config/Healthcheck", health_check, ImageByKey;
    "hostname" => "hostname", one, "/Config/Hostname", plain, Daemon;
    "init" => "init", flag, "/HostConfig/Init", plain, Daemon;
    "interactive" | "stdin_open" => "interactive", flag, "/Config/OpenStdin", plain, Nothing;
    "ipc_mode" => "ipc", one, "/HostConfig/IpcMode", plain, Daemon;
    "labels" => "label", assignments, "/Config/Labels", assignments, ImageByKey;
    "links" => "link", links, "/HostConfig/Links", links, Nothing;
    "log_driver" => "log-driver", one, "/HostConfig/LogConfig/Type", plain, Daemon;
    "log_opt" => "log-opt", assignments, "/HostConfig/LogConfig/Config", assignments, DaemonAdds;
    "mac_address" => "mac-address", one, "/Config/MacAddress", plain, Daemon;
    "mem_limit" => "memory", size, "/HostConfig/Memory", plain, Nothing;
    "memswap_limit" => "memory-swap", size, "/HostConfig/MemorySwap", plain, Daemon;
    "network_mode" => "network", one, "/HostConfig/NetworkMode", plain, Daemon;
    "oom_score_adj" => "oom-score-adj", number, "/HostConfig/OomScoreAdj", plain, Nothing;
    "pid_mode" => "pid", one, "/HostConfig/PidMode", plain, Nothing;
    "pids_limit" => "pids-limit", number, "/HostConfig/PidsLimit", plain, Nothing;
    "port_bindings" | "publish" => "publish", port_bindings, "/HostConfig/PortBindings", bindings, Nothing;
    "ports" => "expose", ports, "/Config/ExposedPorts", keys, DaemonAdds;
    "privileged" => "privileged", flag, "/HostConfig/Privileged", plain, Nothing;
    "publish_all_ports" | "publish_all" => "publish-all", flag, "/HostConfig/PublishAllPorts", plain, Nothing;
    "read_only" => "read-only", flag, "/HostConfig/ReadonlyRootfs", plain, Nothing;
    "restart_policy" | "restart" => "restart", restart_policy, "/HostConfig/RestartPolicy", policy, Nothing;
    "runtime" => "runtime", one, "/HostConfig/Runtime", plain, Daemon;
    "security_opt" => "security-opt", several, "/HostConfig/SecurityOpt", plain, Nothing;
    "shm_size" => "shm-size", size, "/HostConfig/ShmSize", plain, Daemon;
    "stop_signal" => "stop-signal", one, "/Config/StopSignal", plain, Image;
    "stop_timeout" => "stop-timeout", number, "/Config/StopTimeout", plain, Daemon;
    "sysctls" | "sysctl" => "sysctl", assignments, "/HostConfig/Sysctls", assignments, Nothing;
    "tmpfs" => "tmpfs", with_colons, "/HostConfig/Tmpfs", mounts, Nothing;
    "tty" => "tty", flag, "/Config/Tty", plain, Nothing;
    "ulimits" | "ulimit" => "ulimit", limits, "/HostConfig/Ulimits", limits, DaemonAdds;
    "user" => "user", one, "/Config/User", plain, Image;
    "userns_mode" => "userns", one, "/HostConfig/UsernsMode", plain, Nothing;
    "volumes" => "volume", several, "/Config/Volumes", keys, DaemonAdds;
    "volumes_from" => "volumes-from", several, "/HostConfig/VolumesFrom", plain, Nothing;
    "working_dir" | "workdir" => "workdir", one, "/Config/WorkingDir", plain, Image;
}

pub fn plain(json: &Json) -> Vec<String> {
    match json {
        Json::Array(items) => items.iter().map(|it| text(it, "").into()).collect(),
        Json::String(text) if !text.is_empty() => vec![text.clone()],
        Json::Number(number) if number.as_i64() != Some(0) => vec![number.to_string()],
        Json::Bool(true) => vec!["true".into()],
        _ => Vec::new(),
    }
}

pub fn assignments(json: &Json) -> Vec<String> {
    entries(json, "").map(|(key, value)| format!("{key}={}", text(value, ""))).collect()
}

fn mounts(json: &Json) -> Vec<String> {
    entries(json, "").map(|(key, value)| format!("{key}:{}", text(value, ""))).collect()
}

fn keys(json: &Json) -> Vec<String> {
    entries(json, "").map(|(key, _)| key.clone()).collect()
}

fn binds(json: &Json) -> Vec<String> {
    plain(json).iter().map(|it| values::bind(it)).collect()
}

fn capabilities(json: &Json) -> Vec<String> {
    plain(json).iter().map(|it| values::capability(it)).collect()
}

/// `/db:/web/alias` is `db:alias`.
fn links(json: &Json) -> Vec<String> {
    let short = |link: &String| {
        Vec::from_iter(link.split(':').filter_map(|it| it.rsplit('/').next())).join(":")
    };
    plain(json).iter().map(short).collect()
}

fn devices(json: &Json) -> Vec<String> {
    let parts = ["/PathOnHost", "/PathInContainer", "/CgroupPermissions"];
    list(json, "").iter().map(|it| parts.map(|part| text(it, part)).join(":")).collect()
}

fn limits(json: &Json) -> Vec<String> {
    let count = |limit: &Json, name| limit.get(name).and_then(Json::as_i64).unwrap_or_default();
    list(json, "")
        .iter()
        .map(|it| format!("{}={}:{}", text(it, "/Name"), count(it, "Soft"), count(it, "Hard")))
        .collect()
}

fn bindings(json: &Json) -> Vec<String> {
    let each =
        entries(json, "").flat_map(|(port, all)| list(all, "").iter().map(move |it| (port, it)));
    each.map(|(port, it)| values::binding(text(it, "/HostIp"), text(it, "/HostPort"), port))
        .collect()
}

fn policy(json: &Json) -> Vec<String> {
    match (text(json, "/Name"), json.get("MaximumRetryCount").and_then(Json::as_i64)) {
        ("" | "no", _) => Vec::new(),
        (name, Some(count @ 1..)) => vec![format!("{name}:{count}")],
        (name, _) => vec![name.into()],
    }
}

fn health_check(json: &Json) -> Vec<String> {
    let counts = [
        ("Interval", "interval", "ns"),
        ("Timeout", "timeout", "ns"),
        ("StartPeriod", "start-period", "ns"),
        ("Retries", "retries", ""),
    ];
    let counts = counts.iter().filter_map(|(key, flag, unit)| {
        Some(format!("health-{flag}={}{unit}", json.get(key)?.as_i64().filter(|it| *it != 0)?))
    });
    counts.chain(json.get("Test").map(|test| values::health_test(&plain(test)))).collect()
}
