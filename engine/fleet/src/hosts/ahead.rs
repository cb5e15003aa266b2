//! Work on the tree while the hosts log in.

use std::sync::Arc;

use saltmarsh_sls::Selection;
use tokio_util::sync::CancellationToken;

use super::Fleet;
use crate::stopwatch::Stopwatch;
use crate::workers::Lane;

impl Fleet {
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
                own.tree.prepare_ahead(&selection, &|| !over.is_cancelled());
            };
            // Without a thread for it, each template is parsed when it is first rendered.
            tokio::spawn(async move { drop(fleet.workers.run(Lane::Compile, work).await) });
        }
        over.drop_guard()
    }
}
