//! Lets the logins and the controller's own work overlap.

use std::sync::Arc;

use saltmarsh_sls::Selection;
use tokio_util::sync::CancellationToken;

use super::Fleet;
use crate::python::start_controller_helper;
use crate::stopwatch::Stopwatch;
use crate::workers::Lane;

impl Fleet {
    /// For a caller that will need these hosts, and has other things to wait for first.
    pub fn start_logins(self: &Arc<Self>, hosts: &[usize]) {
        for &host in hosts {
            let fleet = Arc::clone(self);
            // A failure is kept for whoever needs the host.
            tokio::spawn(async move { drop(fleet.greeting(host).await) });
        }
    }

    /// Parses the templates that `selection` is likely to need, until the result is dropped. A plan
    /// that is to be saved must do without, as it would depend on the files that were only guessed.
    pub fn prepare_ahead(
        self: &Arc<Self>,
        hosts: &[usize],
        selection: Selection,
    ) -> impl Sized + use<> {
        let over = CancellationToken::new();
        if hosts.iter().any(|&host| !self.host(host).access.local) {
            let (fleet, own, over) = (Arc::clone(self), Arc::clone(self), over.clone());
            let work = move || {
                let _timer = Stopwatch::start("parsing ahead");
                if own.has_python_pillar() {
                    tokio::spawn(start_controller_helper(Arc::clone(&own)));
                }
                own.tree.prepare_ahead(&selection, &|| !over.is_cancelled());
            };
            // Without a thread for it, each template is parsed when it is first rendered.
            tokio::spawn(async move { drop(fleet.workers.run(Lane::Compile, work).await) });
        }
        over.drop_guard()
    }
}
