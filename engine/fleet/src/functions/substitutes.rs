//! What to write in place of a state function that we lack.

use saltmarsh_model::{near_name, wildcard};

use super::Function;
use crate::registry;

/// Names, parted by spaces, and the advice for them. A near spelling would often do the opposite.
const FUNCTIONS: &[(&str, &str)] = &[
    ("alternatives.auto", "use `alternatives.set`, or `cmd.run` with update-alternatives --auto"),
    ("apache.configfile", "use `file.managed` with a template"),
    ("cmd.call cmd.wait_call", "use `cmd.run`, or a custom state in _states"),
    ("cmd.watch cmd.mod_watch", "use `cmd.wait`, or `cmd.run` with onchanges"),
    ("cmd.shell cmd.run_all", "use `cmd.run`"),
    ("cron.file", "use `file.managed` for a file in /etc/cron.d, or `cron.present` for each job"),
    ("debconf.set_file", "use `debconf.set`"),
    ("file.cached file.present file.template file.create", "use `file.managed`"),
    ("file.decode", "use `file.managed`, with contents through the filter base64_decode"),
    ("file.hardlink", "use `file.symlink`, or `cmd.run` with ln and creates"),
    ("file.link", "use `file.symlink`"),
    ("file.mknod", "use `cmd.run` with mknod and creates"),
    ("file.not_cached file.removed file.deleted", "use `file.absent`"),
    ("file.pruned", "use `file.absent`, with an onlyif that tests for an empty folder"),
    ("file.tidied file.retention_schedule", "use `file.directory` with clean, or `cron.present`"),
    ("file.sed", "use `file.replace`"),
    ("git.detached git.present", "use `git.latest`, with the commit as rev, or `git.cloned`"),
    ("iptables.chain_absent iptables.flush", "use `iptables.delete` for each rule, or `cmd.run`"),
    ("kubernetes.node_label_present", "use `cmd.run` with kubectl label"),
    ("mount.fstab_present", "use `mount.mounted` with mount: false"),
    ("mount.fstab_absent", "use `mount.unmounted` with persist: true"),
    ("npm.cache_cleaned", "use `cmd.run` with npm cache clean"),
    ("pip.uptodate", "use `pip.installed` with upgrade: true"),
    ("pkg.present pkg.downloaded pkg.patch_downloaded", "use `pkg.installed`"),
    ("pkg.group_installed", "use `pkg.installed`, with the group's packages in pkgs"),
    ("pkg.patch_installed pkg.upgraded", "use `pkg.uptodate` or `pkg.latest`"),
    ("pkg.absent pkg.uninstalled", "use `pkg.removed` or `pkg.purged`"),
    ("postgres_initdb.present", "use `postgres_cluster.present`"),
    ("service.started service.mod_watch", "use `service.running`, with watch for restarts"),
    ("service.restarted service.reloaded", "use `service.running` with watch"),
    ("service.stopped", "use `service.dead`"),
    ("sysctl.absent", "use `file.line` or `file.absent` on its file in /etc/sysctl.d"),
    ("virtualenv.manage virtualenv_mod.managed", "use `virtualenv.managed`"),
    ("x509.csr_managed x509.crl_managed", "use `x509.certificate_managed`, or `cmd.run`"),
];

/// The same for what is left of whole modules.
const MODULES: &[(&str, &str)] = &[
    ("at.* schedule.*", "use `cron.present`, or `file.managed` for a systemd timer"),
    ("augeas.* xml.*", "use `file.replace`, `file.keyvalue` or `ini.options_present`"),
    ("blockdev.* lvm.* mdadm.* raid.*", "use `cmd.run` with unless, and then `mount.mounted`"),
    ("composer.* gem.* bower.* pecl.* cabal.*", "use `cmd.run` with unless or creates"),
    ("docker.* dockerng.*", "use `docker_container.running` or `docker_image.present`"),
    ("docker_volume.*", "name the volume in the binds of `docker_container.running`"),
    ("event.*", "give a state fire_event, or let other hosts require it with hosts"),
    ("firewalld.* ufw.* ipset.*", "use `iptables.append`, or `cmd.run` with unless"),
    ("gpg.*", "use key_url of `pkgrepo.managed`, or `cmd.run` with unless"),
    ("hg.* svn.*", "use `cmd.run` with creates, or `archive.extracted`"),
    ("htpasswd.* webutil.*", "use `file.managed` or `file.line`, with the hash in pillar"),
    ("logrotate.*", "use `file.managed` for a file in /etc/logrotate.d"),
    ("loop.*", "use `wait.until`"),
    ("network.*", "use `file.managed` for its settings, and `service.running` with watch"),
    ("nftables.*", "use `file.managed` for /etc/nftables.conf, and `service.running` with watch"),
    ("ntp.*", "use `file.managed` for its settings, and `service.running` with watch"),
    ("pip_state.*", "use `pip.installed` or `pip.removed`"),
    ("process.*", "use `service.dead`"),
    ("salt.*", "it belongs in an orchestrate file, which `plan --orchestrate` runs"),
    ("saltutil.*", "leave it out: nothing needs syncing; `test.nop` keeps its ID"),
    ("selinux.*", "use `cmd.run` with setsebool or semanage, and unless"),
    ("supervisord.* systemd.*", "use `service.running`"),
    ("tls.* acme.*", "use `x509.certificate_managed` or `x509.valid`"),
];

/// What does the work of a function of Salt's that we lack, if we know of something.
pub fn substitute(name: &str) -> Option<&'static str> {
    look_up(FUNCTIONS, name).or_else(|| look_up(MODULES, name))
}

fn look_up(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    let fits = |names: &str| names.split(' ').any(|it| wildcard::matches(it, name));
    table.iter().find(|(names, _)| fits(names)).map(|(_, advice)| *advice)
}

/// The help for a state function that does not exist.
pub fn advice(name: &str) -> String {
    let find = |table| look_up(table, name).map(String::from);
    let near = near_name(name, Function::all().map(Function::name));
    // A slip of one letter is likelier than a module that we lack, and than a function's name.
    let slip = near.filter(|near| near.len().abs_diff(name.len()) <= 1 && is_slip(near, name));
    let did_you_mean = |near: &str| format!("did you mean `{near}`?");
    let module = name.split('.').next().unwrap_or_default();
    let of_module = Function::all().map(Function::name);
    let mut of_module =
        Vec::from_iter(of_module.filter_map(|it| it.strip_prefix(module)?.strip_prefix('.')));
    of_module.sort_unstable();
    (find(FUNCTIONS).or_else(|| as_execution_function(name)))
        .or_else(|| slip.map(did_you_mean))
        .or_else(|| find(MODULES))
        .or_else(|| near.map(did_you_mean))
        .unwrap_or_else(|| match of_module.is_empty() {
            false => format!("`{module}` has {}", of_module.join(", ")),
            true => {
                "use `cmd.run` with unless, a custom state in _states, or --salt-fallback".into()
            }
        })
}

/// Whether the two differ in no more than two letters side by side.
fn is_slip(one: &str, other: &str) -> bool {
    let start = one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let end = one.bytes().rev().zip(other.bytes().rev()).take_while(|(a, b)| a == b).count();
    start + end + 2 >= one.len().max(other.len())
}

fn as_execution_function(name: &str) -> Option<String> {
    let state = match name {
        "service.start" | "service.restart" | "service.reload" => Some("service.running"),
        "service.stop" => Some("service.dead"),
        "pkg.remove" => Some("pkg.removed"),
        "file.remove" => Some("file.absent"),
        "file.mkdir" => Some("file.directory"),
        "file.write" => Some("file.managed"),
        _ => near_name(name, Function::all().map(Function::name))
            .filter(|near| near.starts_with(name)),
    };
    let call = "call this execution function with `module.run`";
    registry::changes_host(name).then(|| match state {
        Some(state) => format!("did you mean `{state}`? Or {call}"),
        None => call.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_substitute_exists_and_each_missing_function_does_not() {
        for (names, advice) in FUNCTIONS.iter().chain(MODULES) {
            assert!(names.split(' ').all(|name| Function::find(name).is_none()), "{names}");
            let quoted = advice.split('`').skip(1).step_by(2).filter(|it| !it.contains(' '));
            quoted.for_each(|name| assert!(Function::find(name).is_some(), "{name}"));
        }
    }
}
