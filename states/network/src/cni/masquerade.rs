//! The firewall rules that let pods reach the outside: in the kernel now, and in a unit for the
//! next boot. They are in chains of our own, so no other rule is touched.

use std::path::Path;

use ipnet::Ipv4Net;
use saltmarsh_model::{Failure, Map};
use saltmarsh_network_modules::{HostState, RemoteAction, RemoteObserver, Result, host};

use crate::files::Placement;

const CHAIN: &str = "SALTMARSH-PODS";
/// Each table, and its chain that leads to ours.
const HOOKS: [(&str, &str); 2] = [("nat", "POSTROUTING"), ("filter", "FORWARD")];
const SCRIPT: &str = "/etc/cni/masquerade";
const UNIT: &str = "cni-masquerade.service";
const UNIT_FILE: &str = "/etc/systemd/system/cni-masquerade.service";
const UNIT_TEXT: &str = "\
# Written by saltmarsh.
[Unit]
Description=Masquerading for the traffic that leaves the pod network
# These replace all rules when they start.
After=netfilter-persistent.service iptables.service nftables.service ufw.service firewalld.service

[Service]
Type=oneshot
ExecStart=/bin/sh /etc/cni/masquerade

[Install]
WantedBy=multi-user.target
";

/// The rules of our chain, as `iptables -S` prints them.
fn rules(table: &str, network: Ipv4Net, subnet: Ipv4Net) -> [String; 2] {
    let rules = match table {
        "nat" => [
            "-d 224.0.0.0/4 -j RETURN".to_owned(),
            format!("-s {subnet} ! -d {network} -j MASQUERADE"),
        ],
        _ => [format!("-s {subnet} -j ACCEPT"), format!("-d {subnet} -j ACCEPT")],
    };
    rules.map(|rule| format!("-A {CHAIN} {rule}"))
}

/// It replaces a chain's rules in one step, and can be run again.
fn script(network: Ipv4Net, subnet: Ipv4Net) -> String {
    let mut text = "# Written by saltmarsh.\nset -e\n".to_owned();
    for (table, hook) in HOOKS {
        let (rules, iptables) =
            (rules(table, network, subnet).join("\n"), format!("iptables -w -t {table}"));
        text += &format!(
            "iptables-restore -w --noflush <<END\n*{table}\n:{CHAIN} - [0:0]\n{rules}\nCOMMIT\nEND\n\
             {iptables} -C {hook} -j {CHAIN} 2>/dev/null || {iptables} -A {hook} -j {CHAIN}\n"
        );
    }
    text
}

/// The lines of a table that name our chain.
async fn in_kernel(host: &dyn RemoteObserver, table: &str) -> Result<Vec<String>> {
    let listed = host::output(host, &["iptables", "-w", "-t", table, "-S"]).await?;
    let ours = listed.lines().filter(|line| line.split(' ').any(|word| word == CHAIN));
    Ok(ours.map(Into::into).collect())
}

async fn has_iptables(host: &dyn RemoteObserver) -> Result<bool> {
    Ok(!host::ask(host, "cmd.which", Map::new().with("cmd", "iptables")).await?.is_null())
}

fn named(function: &'static str, name: &str) -> HostState {
    HostState::new(function, Map::new().with("name", name))
}

/// It makes no file, so it gives later states no reason to doubt what they see.
fn run(command: &str) -> RemoteAction {
    HostState { carry: false, ..named("cmd.run", command) }.into()
}

pub async fn steps_to_set(
    host: &dyn RemoteObserver,
    network: Ipv4Net,
    subnet: Ipv4Net,
) -> Result<Vec<RemoteAction>> {
    if !has_iptables(host).await? {
        return Err(Failure::missing("`masquerade` needs iptables, which is not installed"));
    }
    let (placement, mut actions) = (Placement::with_mode("0644"), Vec::new());
    for (path, text) in [(SCRIPT, script(network, subnet)), (UNIT_FILE, UNIT_TEXT.into())] {
        if !placement.drift(host, Path::new(path), Some(&text)).await?.is_empty() {
            actions.push(placement.write(Path::new(path), text.into_bytes()));
        }
    }
    for (table, hook) in HOOKS {
        let found = in_kernel(host, table).await?;
        let own = found.iter().filter(|line| line.starts_with(&format!("-A {CHAIN} ")));
        if !own.eq(&rules(table, network, subnet))
            || !found.contains(&format!("-A {hook} -j {CHAIN}"))
        {
            actions.push(run(&format!("sh {SCRIPT}")));
            break;
        }
    }
    if !host::ask(host, "service.enabled", Map::new().with("name", UNIT)).await?.is_truthy() {
        actions.push(named("service.enabled", UNIT).into());
    }
    Ok(actions)
}

/// The script is the first thing made and the last removed, so without it there is nothing to do.
pub async fn steps_to_remove(host: &dyn RemoteObserver) -> Result<Vec<RemoteAction>> {
    if host::read(host, Path::new(SCRIPT)).await?.is_none() {
        return Ok(Vec::new());
    }
    let mut actions = Vec::new();
    if host::read(host, Path::new(UNIT_FILE)).await?.is_some() {
        actions.push(named("service.disabled", UNIT).into());
        actions.push(named("file.absent", UNIT_FILE).into());
    }
    if has_iptables(host).await? {
        for (table, hook) in HOOKS {
            let found = in_kernel(host, table).await?;
            let jumps = found.iter().filter(|line| **line == format!("-A {hook} -j {CHAIN}"));
            let steps = (jumps.map(|_| format!("-D {hook} -j")))
                .chain(["-F".into(), "-X".into()])
                .map(|step| format!("iptables -w -t {table} {step} {CHAIN}"));
            if !found.is_empty() {
                actions.push(run(&steps.collect::<Vec<_>>().join(" && ")));
            }
        }
    }
    actions.push(named("file.absent", SCRIPT).into());
    Ok(actions)
}
