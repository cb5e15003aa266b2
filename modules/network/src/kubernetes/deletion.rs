//! Deletes one object, and never a later one of the same name.

use serde_json::{Value, json};

use super::{Address, ApiSession, ObjectId, cannot};
use crate::{ReadWrite, Result};

#[derive(Clone, Debug)]
pub struct Doomed {
    address: Address,
    pub(super) uid: String,
    /// What keeps it from going, as far as it says.
    pub hindrances: Vec<String>,
}

impl Doomed {
    pub fn id(&self) -> &ObjectId {
        &self.address.id
    }

    pub(super) async fn request(&self, session: &ApiSession<ReadWrite>) -> kube::Result<()> {
        // Without a policy, a Job would leave its pods behind.
        let options =
            json!({"preconditions": {"uid": self.uid}, "propagationPolicy": "Background"});
        session.send("DELETE", &self.address.path, "json", &options).await.map(drop)
    }
}

impl<R> ApiSession<R> {
    /// The object that is at `address` now.
    pub async fn find(&self, address: &Address) -> Result<Option<Doomed>> {
        let found =
            self.get(&address.path).await.map_err(cannot(&format!("read {}", address.id)))?;
        Ok(found.map(|object| Doomed {
            address: address.clone(),
            uid: object["metadata"]["uid"].as_str().unwrap_or_default().to_owned(),
            hindrances: hindrances(&object),
        }))
    }

    /// `doomed` as it is now, unless it is gone.
    pub async fn follow(&self, doomed: &Doomed) -> Result<Option<Doomed>> {
        Ok(self.find(&doomed.address).await?.filter(|now| now.uid == doomed.uid))
    }
}

fn hindrances(object: &Value) -> Vec<String> {
    let items = |list: &'_ Value| list.as_array().cloned().unwrap_or_default();
    let finalizers = items(&object["metadata"]["finalizers"]).into_iter();
    let finalizers =
        finalizers.filter_map(|it| Some(format!("it has the finalizer {}", it.as_str()?)));
    let conditions = items(&object["status"]["conditions"]).into_iter();
    let remains = conditions.filter(|it| object["kind"] == "Namespace" && it["status"] == "True");
    finalizers.chain(remains.filter_map(|it| Some(it["message"].as_str()?.to_owned()))).collect()
}
