//! Every state function that runs on a host.

use saltmarsh_host_modules::Result;
use saltmarsh_model::Map;
use saltmarsh_model::arguments::{Arguments, Marked};
use saltmarsh_model::options::GuardOptions;

use crate::arguments::Customary;
use crate::{
    Controller, Function, Loader, State, acl, alias, alternatives, apache, archive, cmd, cron,
    debconf, docker, environ, extension, file, git, grains, group, host, ini, iptables, kmod,
    locale, module, mount, mysql, npm, pip, pkg, pkgrepo, postgres, service, ssh_auth,
    ssh_known_hosts, sysctl, system, test, timezone, user, virtualenv, wait, x509,
};

type Managed = fn(&Map, &dyn Controller) -> Result<Vec<String>>;

/// One list makes the controller's table and the runner's.
macro_rules! register {
    ($($state:ty,)*) => {
        pub static FUNCTIONS: &[Function] = &[$(Function::of::<$state>(),)*];
        /// In the order of `FUNCTIONS`.
        static MARKS: &[fn(&Map) -> Vec<Marked>] = &[$(<$state>::marks,)*];
        static MANAGED: &[Managed] = &[$(|given, controller| <$state>::parse(given)?.manages(controller),)*];
        static LOADERS: &[Loader] = &[$(Loader::of::<$state>(),)* crate::undo::LOADER];
    };
}

register![
    acl::Absent,
    acl::ListAbsent,
    acl::ListPresent,
    acl::Present,
    alias::Absent,
    alias::Present,
    alternatives::install::Install,
    alternatives::remove::Remove,
    alternatives::set::Set,
    apache::ConfDisabled,
    apache::ConfEnabled,
    apache::ModuleDisabled,
    apache::ModuleEnabled,
    apache::SiteDisabled,
    apache::SiteEnabled,
    archive::extracted::Extracted,
    cmd::run::Run,
    cmd::script::Script,
    cmd::wait::Wait,
    cmd::wait_script::WaitScript,
    cron::absent::Absent,
    cron::env_absent::EnvAbsent,
    cron::env_present::EnvPresent,
    cron::present::Present,
    debconf::Set,
    docker::stopped::Absent,
    docker::run::Run,
    docker::container::Running,
    docker::stopped::Stopped,
    docker::image::Absent,
    docker::image::Present,
    docker::network::Absent,
    docker::network::Present,
    environ::SetEnv,
    file::absent::Absent,
    file::accumulated::Accumulated,
    file::append::Append,
    file::blockreplace::BlockReplace,
    file::comment::Comment,
    file::copy::Copy,
    file::directory::Directory,
    file::exists::Exists,
    file::keyvalue::KeyValue,
    file::line::Line,
    file::managed::Managed,
    file::missing::Missing,
    file::patch::Patch,
    file::prepend::Prepend,
    file::recurse::Recurse,
    file::rename::Rename,
    file::replace::Replace,
    file::serialize::Serialize,
    file::symlink::Symlink,
    file::touch::Touch,
    file::uncomment::Uncomment,
    git::cloned::Cloned,
    git::config_set::ConfigSet,
    git::config_unset::ConfigUnset,
    git::latest::Latest,
    grains::Absent,
    grains::Append,
    grains::Exists,
    grains::ListAbsent,
    grains::ListPresent,
    grains::Present,
    group::absent::Absent,
    group::present::Present,
    host::absent::Absent,
    host::only::Only,
    host::present::Present,
    ini::options_absent::OptionsAbsent,
    ini::options_present::OptionsPresent,
    ini::sections_absent::SectionsAbsent,
    ini::sections_present::SectionsPresent,
    iptables::append::Append,
    iptables::chain_present::ChainPresent,
    iptables::delete::Delete,
    iptables::insert::Insert,
    iptables::set_policy::SetPolicy,
    kmod::absent::Absent,
    kmod::present::Present,
    locale::present::Present,
    locale::system::System,
    module::run::Run,
    module::wait::Wait,
    module::wait::Watch,
    mount::mounted::Mounted,
    mount::swap::Swap,
    mount::unmounted::Unmounted,
    mysql::database::Absent,
    mysql::database::Present,
    mysql::grants::Absent,
    mysql::grants::Present,
    mysql::user::Absent,
    mysql::user::Present,
    npm::Bootstrap,
    npm::Installed,
    npm::Removed,
    pip::installed::Installed,
    pip::removed::Removed,
    pkg::held::Held,
    pkg::installed::Installed,
    pkg::latest::Latest,
    pkg::purged::Purged,
    pkg::removed::Removed,
    pkg::held::Unheld,
    pkg::uptodate::UpToDate,
    pkgrepo::absent::Absent,
    pkgrepo::managed::Managed,
    postgres::cluster::Absent,
    postgres::cluster::Present,
    postgres::database::Absent,
    postgres::database::Present,
    postgres::extension::Absent,
    postgres::extension::Present,
    postgres::group::Absent,
    postgres::group::Present,
    postgres::privileges::Absent,
    postgres::privileges::Present,
    postgres::schema::Absent,
    postgres::schema::Present,
    postgres::user::Absent,
    postgres::user::Present,
    service::dead::Dead,
    service::disabled::Disabled,
    service::enabled::Enabled,
    service::masked::Masked,
    service::running::Running,
    service::unmasked::Unmasked,
    ssh_auth::absent::Absent,
    ssh_auth::manage::Manage,
    ssh_auth::present::Present,
    ssh_known_hosts::absent::Absent,
    ssh_known_hosts::present::Present,
    sysctl::present::Present,
    system::reboot::Reboot,
    test::check_pillar::CheckPillar,
    test::configurable::Configurable,
    test::fixed::FailWithChanges,
    test::fixed::FailWithoutChanges,
    test::fixed::Nop,
    test::show_notification::ShowNotification,
    test::fixed::SucceedWithChanges,
    test::fixed::SucceedWithoutChanges,
    timezone::system::System,
    user::absent::Absent,
    user::present::Present,
    virtualenv::managed::Managed,
    wait::file::File,
    wait::port::Port,
    wait::until::Until,
    x509::pem_managed::PemManaged,
    x509::private_key_managed::PrivateKeyManaged,
];

pub fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name == name)
}

/// A name that is not built in is an extension's, as the controller has refused all others.
pub fn loader(name: &str) -> &'static Loader {
    LOADERS.iter().find(|loader| loader.name == name).unwrap_or(&extension::LOADER)
}

/// The paths that a state manages besides its `name`.
pub fn managed_paths(
    name: &str,
    arguments: &Map,
    controller: &dyn Controller,
) -> Result<Vec<String>> {
    let place = FUNCTIONS.iter().position(|function| function.name == name);
    place.map_or(Ok(Vec::new()), |place| MANAGED[place](arguments, controller))
}

/// What the types of a function's arguments declare. A name that is not built in is an extension's.
pub fn marks(name: &str, arguments: &Map) -> Vec<Marked> {
    match FUNCTIONS.iter().position(|function| function.name == name) {
        Some(place) => MARKS[place](arguments),
        None => [Customary::marks(arguments), GuardOptions::marks(arguments)].concat(),
    }
}
