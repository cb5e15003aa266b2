use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Map, arguments};
use saltmarsh_network_modules::etcd::Session;
use saltmarsh_network_modules::{Hands, Try, Vantage};

use super::Connection;
use crate::Diff;
use crate::patient::Patient;

arguments! {
    /// Deletes a key.
    ///
    /// ```yaml
    /// /config/old/:
    ///   etcd.key_absent:
    ///     - prefix: true
    /// ```
    pub struct KeyAbsent {
        /// The key.
        name: String,
        /// Deletes every key that starts with `name`.
        prefix | recurse: bool = false,
        connection: Connection,
    }
}

impl Patient for KeyAbsent {
    const NAME: &'static str = "etcd.key_absent";
    type Plan = (Session, i64);

    fn validate(&self) -> Result<(), ArgumentError> {
        // As a prefix, it would be every key.
        if self.name.is_empty() {
            return Err(ArgumentError::new("name", "`name` cannot be empty"));
        }
        self.connection.validate()
    }

    fn patience(&self) -> Duration {
        self.connection.wait
    }

    async fn look(&self, host: &Arc<dyn Vantage>) -> Try<Self::Plan> {
        let session = self.connection.session(host).await?;
        let count = session.count(&self.name, self.prefix).await?;
        Ok((session, count))
    }

    fn describe(&self, &(_, count): &Self::Plan) -> Diff {
        if count == 0 {
            return Diff::unchanged(format!("{} is absent", self.name));
        }
        let changes = Map::new().with("deleted keys", count);
        Diff { destructive: true, ..Diff::change(format!("delete {}", self.name), changes) }
    }

    async fn act(&self, (session, _): Self::Plan, _: &dyn Hands, _: &mut Map) -> Try<()> {
        session.delete(&self.name, self.prefix).await
    }
}
