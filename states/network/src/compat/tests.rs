//! Uses both network crates as a program written against the released ones does.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use saltmarsh_model::{Failure, Map, Outcome, Status, Value, arguments};
use saltmarsh_network_modules::etcd::{Access, Endpoint, Health, Session};
use saltmarsh_network_modules::kubernetes::Cluster;
use saltmarsh_network_modules::{Hands, Result, Setback, Stream, Try, Vantage, host};

use crate::{Diff, FUNCTIONS, Function, Report, State};

/// A host that has no files and refuses every connection.
#[derive(Default)]
struct Island {
    performed: Mutex<Vec<String>>,
}

#[async_trait]
impl Vantage for Island {
    fn id(&self) -> &str {
        "island"
    }

    fn inventory(&self) -> Vec<String> {
        Vec::new()
    }

    async fn peer(&self, _: &str) -> Result<Arc<dyn Vantage>> {
        Err(Failure::new("alone"))
    }

    fn counterparts(&self) -> Vec<(String, Map)> {
        Vec::new()
    }

    async fn dial(&self, _: &str, _: u16) -> Result<Box<dyn Stream>> {
        Err(Failure::new("refused"))
    }

    async fn call(&self, _: &str, _: Vec<Value>, _: Map) -> Result<Value> {
        Ok(Value::Null)
    }

    async fn ask(&self, _: &str, _: Map) -> Result<Value> {
        Ok(Value::Null)
    }

    async fn read_file(&self, _: &Path) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    async fn forecast(&self, _: &str, _: Map) -> Result<Outcome> {
        Ok(Outcome::new(Status::Unchanged, ""))
    }

    fn limit(&self) -> Duration {
        host::PATIENCE
    }

    fn remaining(&self) -> Duration {
        host::PATIENCE
    }

    fn report_waiting(&self, _: String) {}
}

#[async_trait]
impl Hands for Island {
    async fn perform(&self, function: &str, _: Map) -> Result<Outcome> {
        self.performed.lock().unwrap().push(function.to_owned());
        Ok(Outcome::new(Status::Changed, ""))
    }

    async fn write_file(&self, arguments: Map, _: Vec<u8>) -> Result<Outcome> {
        self.perform("file.managed", arguments).await
    }
}

arguments! {
    struct Started {
        name: String,
    }
}

impl State for Started {
    const NAME: &'static str = "own.started";
    type Observed = String;

    async fn observe(&self, host: Arc<dyn Vantage>) -> Result<String> {
        Ok(host.id().to_owned())
    }

    fn diff(&self, host: &String, _: bool) -> Result<Diff> {
        Ok(Diff::change("start", Map::new().with(&self.name, host)))
    }

    async fn apply(&self, _: String, diff: Diff, host: Arc<dyn Hands>) -> Result<Report> {
        host.perform("service.running", Map::new()).await?;
        Ok(diff.into())
    }
}

#[tokio::test]
async fn a_state_of_the_released_contract_plans_and_applies() {
    let island = Arc::new(Island::default());
    let loaded = (Function::of::<Started>().load)(&Map::new().with("name", "web")).unwrap();
    let planned = loaded.plan(island.clone(), false).await.unwrap();
    assert_eq!(planned.forecast().status, Status::WouldChange);
    let outcome = planned.apply(island.clone()).await.unwrap();
    assert_eq!(outcome.changes, Map::new().with("web", "island"));
    assert_eq!(*island.performed.lock().unwrap(), ["service.running"]);
}

#[tokio::test]
async fn a_built_in_state_runs_on_the_released_handles() {
    let island = Arc::new(Island::default());
    let function = FUNCTIONS.iter().find(|it| it.name == "etcd.key_absent").unwrap();
    let loaded = (function.load)(&Map::new().with("name", "/a").with("wait", 0)).unwrap();
    let planned = loaded.plan(island.clone(), false).await.unwrap();
    assert_eq!(planned.forecast().status, Status::Undecided);
    assert!(planned.apply(island).await.unwrap_err().message.contains("refused"));
}

#[tokio::test]
async fn the_released_sessions_have_their_methods() {
    let host: Arc<dyn Vantage> = Arc::new(Island::default());
    let endpoints = vec![Endpoint::parse("http://a").unwrap()];
    let access = Access { host: host.clone(), endpoints, tls: None, cluster: None };
    let written: Try<bool> = async {
        let Health { session, .. } = Health::check(&access).await?;
        Session::put(&session, "a", "b").await?;
        session.delete("a", false).await?;
        session.promote(session.add_learner("http://b").await?[0].id).await?;
        session.create_all(&[("a", "b")]).await
    }
    .await;
    assert!(matches!(written, Err(Setback::NotYet(reason)) if reason.contains("refused")));

    let cordoned = async { Cluster::open(host, None, None).await?.set_cordoned("a", true).await };
    assert!(cordoned.await.unwrap_err().message.contains("no kubeconfig"));
}
