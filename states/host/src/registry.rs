//! Every state function that runs on a host.

use crate::{Function, cmd, file, test};

pub static FUNCTIONS: &[Function] = &[
    Function::of::<cmd::run::Run>(),
    Function::of::<cmd::script::Script>(),
    Function::of::<cmd::wait::Wait>(),
    Function::of::<cmd::wait_script::WaitScript>(),
    Function::of::<file::absent::Absent>(),
    Function::of::<file::directory::Directory>(),
    Function::of::<file::managed::Managed>(),
    Function::of::<file::symlink::Symlink>(),
    Function::of::<test::check_pillar::CheckPillar>(),
    Function::of::<test::configurable::Configurable>(),
    Function::of::<test::fixed::FailWithChanges>(),
    Function::of::<test::fixed::FailWithoutChanges>(),
    Function::of::<test::fixed::Nop>(),
    Function::of::<test::show_notification::ShowNotification>(),
    Function::of::<test::fixed::SucceedWithChanges>(),
    Function::of::<test::fixed::SucceedWithoutChanges>(),
];

pub fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name == name)
}
