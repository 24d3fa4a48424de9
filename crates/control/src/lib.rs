//! Resources, deployments, the control loop, its store, targets and notifications.
