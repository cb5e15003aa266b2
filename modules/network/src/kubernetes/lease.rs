//! The leases by which the controller managers, and the schedulers, elect one of their number.

use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;

use super::{ApiSession, cannot};
use crate::Result;

impl ApiSession {
    /// Who holds the lease, if anyone does, and a mark that changes at each renewal.
    pub async fn lease_holder(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<(String, String)>> {
        let leases = Api::<Lease>::namespaced(self.client.clone(), namespace);
        let lease = leases.get_opt(name).await.map_err(cannot("read the lease"))?;
        Ok(lease.and_then(|lease| {
            let holder = lease.spec?.holder_identity.filter(|it| !it.is_empty())?;
            Some((holder, lease.metadata.resource_version?))
        }))
    }
}
