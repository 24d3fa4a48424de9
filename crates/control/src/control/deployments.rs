//! Deployments. One is a single edit, so it happens whole or not at all, and checking one is
//! carrying it out and then dropping the edit.

use super::handle::Control;
use crate::error::Result;
use crate::registry::{Deployed, Deployment, Plan};

impl Control {
    /// Checks a deployment and says what it would do. Nothing is changed.
    pub async fn what_if(&self, deployment: &Deployment) -> Result<Deployed> {
        let plan = Plan::make(&self.subscription, &self.store, deployment).await?;
        plan.carry_out(&self.subscription, &mut self.edit().await?).await
    }

    /// Deploys, and returns once local namespaces have the result in force.
    pub async fn deploy(&self, deployment: &Deployment) -> Result<Deployed> {
        let plan = Plan::make(&self.subscription, &self.store, deployment).await?;
        let mut edit = self.edit().await?;
        let mut deployed = plan.carry_out(&self.subscription, &mut edit).await?;
        plan.store_record(&mut edit, &deployed).await?;
        self.commit(edit).await?;

        if deployed.may_lack_ports() {
            let mut edit = self.edit().await?;
            plan.renew_outputs(&self.subscription, &mut edit, &mut deployed).await?;
            edit.commit().await?;
        }
        Ok(deployed)
    }
}
