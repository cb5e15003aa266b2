//! Every state function that runs on a host.

use crate::{Function, archive, cmd, file, ini, test};

pub static FUNCTIONS: &[Function] = &[
    Function::of::<archive::extracted::Extracted>(),
    Function::of::<cmd::run::Run>(),
    Function::of::<cmd::script::Script>(),
    Function::of::<cmd::wait::Wait>(),
    Function::of::<cmd::wait_script::WaitScript>(),
    Function::of::<file::absent::Absent>(),
    Function::of::<file::append::Append>(),
    Function::of::<file::blockreplace::BlockReplace>(),
    Function::of::<file::comment::Comment>(),
    Function::of::<file::copy::Copy>(),
    Function::of::<file::directory::Directory>(),
    Function::of::<file::exists::Exists>(),
    Function::of::<file::keyvalue::KeyValue>(),
    Function::of::<file::line::Line>(),
    Function::of::<file::managed::Managed>(),
    Function::of::<file::missing::Missing>(),
    Function::of::<file::prepend::Prepend>(),
    Function::of::<file::recurse::Recurse>(),
    Function::of::<file::rename::Rename>(),
    Function::of::<file::replace::Replace>(),
    Function::of::<file::serialize::Serialize>(),
    Function::of::<file::symlink::Symlink>(),
    Function::of::<file::touch::Touch>(),
    Function::of::<file::uncomment::Uncomment>(),
    Function::of::<ini::options_absent::OptionsAbsent>(),
    Function::of::<ini::options_present::OptionsPresent>(),
    Function::of::<ini::sections_absent::SectionsAbsent>(),
    Function::of::<ini::sections_present::SectionsPresent>(),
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
