//! No cluster is founded beside another tool's, whose data it would seem to have replaced.

use saltmarsh_model::{Failure, Value};
use saltmarsh_network_modules::etcd::{Site, Survey};
use saltmarsh_network_modules::{Result, host};

pub async fn on(site: &Site, survey: &Survey) -> Result<Vec<String>> {
    let found = host::ask_about(&*site.host, "etcd.leftovers", &survey.layout.data_dir).await?;
    Ok(found.as_list().unwrap_or_default().iter().map(Value::to_string).collect())
}

pub async fn require_none(survey: &Survey) -> Result<()> {
    for site in &survey.sites {
        let found = on(site, survey).await?;
        if !found.is_empty() {
            return Err(Failure::new(format!(
                "no new cluster is started while {} has {} of another etcd. The formula does not \
                 take over a cluster, and a new one would have none of its keys. Use other hosts, \
                 or move that away if its cluster is given up for good",
                site.id(),
                found.join(" and ")
            )));
        }
    }
    Ok(())
}
