//! The controller's own health: for a readiness probe, for the portal, and for Prometheus.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use autobus_arm::ResourceId;
use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tokio::time::timeout;

use super::handle::Control;
use crate::error::{Error, Result};
use crate::fleet::Fleet;
use crate::model::{Mode, State, Target, Trouble, TroubleKind};
use crate::reconciler::TargetSpec;
use crate::savings::Saving;
use crate::status;

/// How long the database gets to answer a readiness probe.
const PATIENCE: Duration = Duration::from_secs(3);

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

/// Reads one figure of a namespace, if it is known.
type Read = fn(&TargetSpec, &State) -> Option<f64>;

const NAMESPACE_GAUGES: [(&str, &str, Read); 8] = [
    ("units", "Messaging units in force", |_, state| Some(state.sizes.now()?.0.into())),
    ("maximum_units", "The most units that the running profile allows", |_, state| {
        Some(state.latest.as_ref()?.decision.capacity?.maximum.0.into())
    }),
    ("cpu_ratio", "The newest CPU reading, from 0 to 1", |_, state| Some(state.load.cpu? / 100.0)),
    ("acting", "Whether autobus scales the namespace", |spec, _| {
        Some((spec.authority().mode() == Mode::Acting).into())
    }),
    ("failing", "Whether it cannot be read or resized", |_, state| {
        Some(state.failures().is_some().into())
    }),
    ("metrics_missing", "Whether a rule has no data", |_, state| {
        Some(state.metrics_missing.into())
    }),
    ("lost_messages", "Messages that a local namespace has ever lost to damage", |spec, state| {
        spec.target.is_local().then_some(state.losses.messages as f64)
    }),
    ("last_decision_timestamp_seconds", "When its size was last decided", |_, state| {
        Some(state.latest.as_ref()?.decision.time.as_second() as f64)
    }),
];

impl Control {
    /// What is wrong with this replica as a whole, and so with every namespace that depends on it.
    pub(super) fn shared_troubles(&self) -> Vec<Trouble> {
        let no_leader = self.fleet.services().lease.leaderless_for().map(|_| Fleet::no_leader());
        [no_leader, self.supervisor.trouble(), self.folder.trouble()]
            .into_iter()
            .flatten()
            .collect()
    }

    /// All that is wrong with this replica as a whole, or with its configuration file.
    pub fn troubles(&self) -> Vec<Trouble> {
        [self.shared_troubles(), self.declared.troubles()].concat()
    }

    /// Each kind of trouble that keeps this replica from doing its job. A standby with none is
    /// ready too. It is an error if the database does not answer.
    pub async fn readiness(&self) -> Result<Vec<TroubleKind>> {
        let answer = timeout(PATIENCE, self.store.property("tenantId")).await;
        answer.map_err(|_| Error::unavailable("the control database does not answer"))??;

        let mut kinds: BTreeSet<_> =
            self.shared_troubles().iter().map(|trouble| trouble.kind).collect();
        self.visit_troubles(|_, kind| _ = kinds.insert(kind));
        Ok(kinds.into_iter().filter(|kind| kind.stops_the_loop()).collect())
    }

    /// The controller's metrics, in Prometheus's text format. A namespace is reported by the
    /// replica that runs it.
    pub fn telemetry(&self) -> String {
        let mut registry = Registry::with_prefix("autobus");
        let services = self.fleet.services();
        let leader = ConstGauge::new(i64::from(services.lease.is_held()));
        registry.register("leader", "Whether this replica acts on Azure", leader);
        services.telemetry.register(&mut registry);
        let troubles = Gauges::default();
        for trouble in self.troubles() {
            troubles.get_or_create(&vec![("kind", trouble.kind.name().to_owned())]).set(1.0);
        }
        registry.register("trouble", "1 for each kind of trouble that this replica has", troubles);
        self.register_namespaces(registry.sub_registry_with_prefix("namespace"));
        self.register_savings(registry.sub_registry_with_prefix("namespace_month"));

        let mut text = String::new();
        encode(&mut text, &registry).expect("writing to a string cannot fail");
        text
    }

    fn register_namespaces(&self, registry: &mut Registry) {
        let families = NAMESPACE_GAUGES.map(|_| Gauges::default());
        self.fleet.visit(|spec, snapshot| {
            let labels = labels(&spec.target.id);
            for (family, (_, _, read)) in families.iter().zip(NAMESPACE_GAUGES) {
                if let Some(value) = read(spec, &snapshot.state) {
                    family.get_or_create(&labels).set(value);
                }
            }
        });
        for (family, (name, help, _)) in families.into_iter().zip(NAMESPACE_GAUGES) {
            registry.register(name, help, family);
        }

        let troubles = Gauges::default();
        self.visit_troubles(|target, kind| {
            let mut labels = labels(&target.id);
            labels.push(("kind", kind.name().to_owned()));
            troubles.get_or_create(&labels).set(1.0);
        });
        registry.register("trouble", "1 for each kind of trouble that the namespace has", troubles);
    }

    fn register_savings(&self, registry: &mut Registry) {
        let savings = self.latest_savings.lock().unwrap();
        let mut register = |name, help, read: fn(&Saving) -> f64| {
            let family = Gauges::default();
            for saving in savings.iter() {
                let mut labels = labels(&saving.id);
                labels.push((
                    "simulated",
                    if saving.acting { "baseline" } else { "autobus" }.to_owned(),
                ));
                family.get_or_create(&labels).set(read(saving));
            }
            registry.register(name, help, family);
        };
        register("cost", "This month's bill under autobus", |it| it.cost);
        register("baseline_cost", "This month's bill without autobus", |it| it.baseline_cost);
        register("overload_minutes", "This month's overload under autobus", |it| {
            it.overload_minutes as f64
        });
        register("baseline_overload_minutes", "This month's overload without autobus", |it| {
            it.baseline_overload_minutes as f64
        });
    }

    /// Shows each trouble of each target that is this replica's.
    fn visit_troubles(&self, mut visit: impl FnMut(&Target, TroubleKind)) {
        self.fleet.visit(|spec, snapshot| {
            let recorded = status::recorded_troubles(spec, &snapshot.state);
            for trouble in status::task_troubles(spec, snapshot).into_iter().chain(recorded) {
                visit(&spec.target, trouble.kind);
            }
        });
        for (target, trouble) in self.fleet.unreadable() {
            visit(&target, trouble.kind);
        }
    }
}

/// Label values are written as they are, so only what Azure allows in names is kept.
fn labels(id: &ResourceId) -> Labels {
    let plain = |text: &str| text.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    vec![("name", plain(id.name())), ("subscription", plain(id.subscription()))]
}
