//! etcd, its certificates and the pod network, on lab hosts.

/// Makes two tests of a function that takes a `Version`.
macro_rules! on_both_versions {
    ($test:ident) => {
        mod $test {
            use crate::cluster::fixture::Version;

            #[test]
            fn on_3_4() {
                super::$test(Version::Installed);
            }

            #[test]
            fn on_3_5() {
                super::$test(Version::Next);
            }
        }
    };
}

mod backups;
mod certificates;
mod defragmenting;
mod fixture;
mod formation;
mod joins;
mod locking;
mod pod_network;
mod promises;
mod refusals;
mod upkeep;
