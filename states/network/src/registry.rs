//! Every state function that runs in the controller.

use saltmarsh_model::Map;
use saltmarsh_model::arguments::{Arguments, Marked};

use crate::{Function, cni, etcd, http, kubernetes, x509};

macro_rules! register {
    ($($state:ty,)*) => {
        pub static FUNCTIONS: &[Function] = &[$(Function::new::<$state>(),)*];
        /// In the order of `FUNCTIONS`.
        static MARKS: &[fn(&Map) -> Vec<Marked>] = &[$(<$state>::marks,)*];
    };
}

register![
    cni::absent::Absent,
    cni::configured::Configured,
    etcd::absent::Absent,
    etcd::backed_up::BackedUp,
    etcd::defragmented::Defragmented,
    etcd::healthy::Healthy,
    etcd::key_absent::KeyAbsent,
    etcd::key_present::KeyPresent,
    etcd::prepared::Prepared,
    etcd::registered::Registered,
    etcd::restored::Restored,
    etcd::resumed::Resumed,
    etcd::running::Running,
    etcd::snapshot::Snapshot,
    http::query::Query,
    http::wait_for_successful_query::WaitForSuccessfulQuery,
    kubernetes::absent::Absent,
    kubernetes::applied::Applied,
    kubernetes::compatible::Compatible,
    kubernetes::cordoned::Cordoned,
    kubernetes::drained::Drained,
    kubernetes::elected::Elected,
    kubernetes::keys_shared::KeysShared,
    kubernetes::prepared::Prepared,
    kubernetes::ready::Ready,
    kubernetes::tainted::Tainted,
    kubernetes::uncordoned::Uncordoned,
    kubernetes::untainted::Untainted,
    x509::authority_managed::AuthorityManaged,
    x509::certificate_managed::CertificateManaged,
    x509::valid::Valid,
];

/// What the types of a function's arguments declare.
pub fn marks(name: &str, arguments: &Map) -> Vec<Marked> {
    let place = FUNCTIONS.iter().position(|function| function.name == name);
    place.map(|place| MARKS[place](arguments)).unwrap_or_default()
}
