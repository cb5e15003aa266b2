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
    /// Gives a key its value.
    ///
    /// ```yaml
    /// /config/colour:
    ///   etcd.key_present:
    ///     - value: blue
    /// ```
    pub struct KeyPresent {
        /// The key.
        name: String,
        /// Its value.
        value: String,
        /// If false, the old and new values are not shown.
        show_changes: bool = true,
        connection: Connection,
    }
}

impl Patient for KeyPresent {
    const NAME: &'static str = "etcd.key_present";
    type Plan = (Session, Option<Vec<u8>>);

    fn validate(&self) -> Result<(), ArgumentError> {
        self.connection.validate()
    }

    fn patience(&self) -> Duration {
        self.connection.wait
    }

    async fn look(&self, host: &Arc<dyn Vantage>) -> Try<Self::Plan> {
        let session = self.connection.session(host).await?;
        let old = session.get(&self.name, false).await?.pop().map(|(_, value)| value);
        Ok((session, old))
    }

    fn describe(&self, (_, old): &Self::Plan) -> Diff {
        if old.as_deref() == Some(self.value.as_bytes()) {
            return Diff::unchanged(format!("{} has its value", self.name));
        }
        let shown = |value: &[u8]| match self.show_changes {
            true => String::from_utf8_lossy(value).into_owned(),
            false => "<hidden>".to_owned(),
        };
        let change = Map::new()
            .with("old", old.as_deref().map(shown))
            .with("new", shown(self.value.as_bytes()));
        Diff::change(format!("set {}", self.name), Map::new().with("value", change))
    }

    async fn act(&self, (session, _): Self::Plan, _: &dyn Hands, _: &mut Map) -> Try<()> {
        session.put(&self.name, &self.value).await
    }
}
