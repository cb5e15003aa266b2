//! Every state function that runs in the controller.

use crate::{Function, cni, etcd, http, kubernetes, x509};

pub static FUNCTIONS: &[Function] = &[
    Function::of::<cni::configured::Configured>(),
    Function::of::<etcd::absent::Absent>(),
    Function::of::<etcd::healthy::Healthy>(),
    Function::of::<etcd::key_absent::KeyAbsent>(),
    Function::of::<etcd::key_present::KeyPresent>(),
    Function::of::<etcd::prepared::Prepared>(),
    Function::of::<etcd::registered::Registered>(),
    Function::of::<etcd::resumed::Resumed>(),
    Function::of::<etcd::running::Running>(),
    Function::of::<etcd::snapshot::Snapshot>(),
    Function::of::<http::query::Query>(),
    Function::of::<http::wait_for_successful_query::WaitForSuccessfulQuery>(),
    Function::of::<kubernetes::cordoned::Cordoned>(),
    Function::of::<kubernetes::drained::Drained>(),
    Function::of::<kubernetes::ready::Ready>(),
    Function::of::<kubernetes::uncordoned::Uncordoned>(),
    Function::of::<x509::authority_managed::AuthorityManaged>(),
    Function::of::<x509::certificate_managed::CertificateManaged>(),
    Function::of::<x509::valid::Valid>(),
];
