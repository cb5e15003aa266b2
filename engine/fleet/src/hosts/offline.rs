//! What `check` gives a template in place of a host's answer: the right type, and nothing in it.

use saltmarsh_model::{Map, Value};

pub fn stand_in(function: &str) -> Value {
    let (_, name) = function.split_once('.').unwrap_or_default();
    match name {
        "retcode" => 0.into(),
        "run_all" => Map::new()
            .with("pid", 0)
            .with("retcode", 0)
            .with("stdout", "")
            .with("stderr", "")
            .into(),
        "describe_key" | "info" | "interfaces" | "list_pkgs" | "stats" | "swaps" => {
            Map::new().into()
        }
        // Templates take the first address without looking, so there is one, from RFC 5737 and 3849.
        "ip_addrs" | "A" => vec!["192.0.2.1"].into(),
        "main_address" => "192.0.2.1".into(),
        "data_owner" => Value::Null,
        "ip_addrs6" | "AAAA" => vec!["2001:db8::1"].into(),
        "find" | "list_groups" | "readdir" => Value::List(Vec::new()),
        "available" | "contains" | "contains_regex" | "directory_exists" | "enabled"
        | "file_exists" | "has_exec" | "is_link" | "search" | "status" => false.into(),
        _ => "".into(),
    }
}
