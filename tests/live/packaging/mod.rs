//! The image, the Helm chart, the Bicep files and the alerts in `packaging/`.
//!
//! No container runtime is needed. A test that starts a container needs root, for namespaces.

mod alerts;
mod bicep;
mod chart;
mod cluster;
mod container;
mod image;
mod kubelet;
mod network;
