//! What a template can use in place of a function that Salt has and we lack.

/// Names or wildcards, parted by spaces, and the advice for them. The first that fits is given.
const SUBSTITUTES: &[(&str, &str)] = &[
    ("cmd.script cmd.run_bg cmd.exec_code* cmd.shell_info", "use `cmd.run`"),
    ("cmd.which_bin", "use `cmd.which` for each name"),
    ("config.items config.merge config.dot_vals", "use `config.get` for each key"),
    ("cp.get_template cp.get_file cp.get_dir", "use `cp.get_file_str`, or a `file.managed` state"),
    ("defaults.get", "load the file with {% import_yaml %}, and merge it with `defaults.merge`"),
    ("disk.usage disk.percent", "run df with `cmd.run`"),
    ("dnsutil.AAAA", "use `dig.AAAA`"),
    ("dig.* dnsutil.* network.dig", "use `dig.A`, or run dig with `cmd.run`"),
    ("environ.item environ.items environ.has_value", "use `environ.get`"),
    ("file.grep file.contains_glob", "use `file.search` or `file.contains`"),
    ("file.get_sum", "use `file.get_hash`"),
    ("file.lstat file.get_uid file.get_gid file.access", "use `file.stats`"),
    ("grains.get_or_set_hash", "keep the value in pillar, encrypted with saltmarsh secret"),
    ("group.getent", "use `group.info` for each group"),
    ("hosts.get_ip hosts.list_hosts", "use `dig.A`, or `mine.get` for the fleet's addresses"),
    ("mount.active mount.is_mounted", "run findmnt with `cmd.retcode`"),
    ("network.get_fqdn network.fqdns", "use `grains.get` with fqdn"),
    ("network.hw_addr network.hwaddr network.interface", "use `network.interfaces`"),
    ("network.default_route network.get_route network.routes", "use `network.main_address`"),
    ("network.in_subnet network.subnets", "use `network.ip_addrs` with cidr"),
    ("network.ping", "use `network.connect`"),
    ("pillar.obfuscate pillar.ext", "use `pillar.items`"),
    ("pkg.is_installed pkg.info_installed lowpkg.*", "use `pkg.version`"),
    ("pkg.latest_version pkg.available_version", "use a `pkg.latest` state"),
    ("publish.*", "use `mine.get` or `saltutil.cmd`"),
    ("random.seed random.shadow_hash", "use `random.get_str` or `random.hash`"),
    ("service.disabled", "negate `service.enabled`"),
    ("service.missing service.get_all", "use `service.available`"),
    ("service.get_running service.show", "use `service.status`"),
    ("shadow.gen_password", "give a `user.present` state the password, with hash_password"),
    ("status.*", "use `grains.get`, or `cmd.run`"),
    ("system.get_system_date* system.get_system_time timezone.get_*", "use `status.time`"),
    ("user.getent", "use `user.list_users` and `user.info`"),
    ("vault.*", "use `vault.read_secret`"),
];

/// The advice for a function that templates do not have, if there is any.
pub fn substitute(function: &str) -> Option<&'static str> {
    let fits = |names: &str| {
        names.split(' ').any(|name| saltmarsh_model::wildcard::matches(name, function))
    };
    SUBSTITUTES.iter().find(|(names, _)| fits(names)).map(|(_, advice)| *advice)
}
