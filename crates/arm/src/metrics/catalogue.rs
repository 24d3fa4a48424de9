//! The metrics of a namespace, after "Azure Service Bus monitoring data reference".

use autobus_engine::Aggregation::{self, Average, Maximum, Total};
use autobus_engine::{CPU, MEMORY};
use serde::Serialize;

/// One metric of a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition {
    /// Its name in the API and in rules.
    pub name: &'static str,
    /// Its name in the portal and in `az`'s tables.
    pub display_name: &'static str,
    /// What its values count.
    pub unit: Unit,
    /// The aggregation that a query gets if it names none.
    pub primary: Aggregation,
    /// The dimensions that it can be split by.
    pub dimensions: &'static [&'static str],
    /// Whether it counts events, so that its values add up over time and no data means none happened.
    pub is_counter: bool,
}

/// A metric's unit. It serializes as Azure spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "Azure's own names")]
pub enum Unit {
    Percent,
    Count,
    Bytes,
    Seconds,
    MilliSeconds,
}

impl std::fmt::Display for Unit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

type Dimensions = &'static [&'static str];

const REPLICA: Dimensions = &["Replica"];
const ENTITY: Dimensions = &["EntityName"];
const RESULT: Dimensions = &["EntityName", "OperationResult"];
const THROTTLING: Dimensions = &["EntityName", "OperationResult", "MessagingErrorSubCode"];

/// Every metric that a namespace has on Azure.
pub const ALL: &[Definition] = &[
    gauge(CPU, "CPU", Unit::Percent, Maximum, REPLICA),
    gauge(MEMORY, "Memory Usage", Unit::Percent, Maximum, REPLICA),
    counter("IncomingMessages", "Incoming Messages", Total, ENTITY),
    counter("OutgoingMessages", "Outgoing Messages", Total, ENTITY),
    Definition { unit: Unit::Bytes, ..counter("IncomingBytes", "Incoming Bytes.", Total, ENTITY) },
    Definition { unit: Unit::Bytes, ..counter("OutgoingBytes", "Outgoing Bytes.", Total, ENTITY) },
    counter("IncomingRequests", "Incoming Requests", Total, ENTITY),
    counter("CompleteMessage", "Completed Messages", Total, ENTITY),
    counter("AbandonMessage", "Abandoned Messages", Total, ENTITY),
    counter("SuccessfulRequests", "Successful Requests", Total, RESULT),
    counter("ServerErrors", "Server Errors.", Total, RESULT),
    counter("UserErrors", "User Errors.", Total, RESULT),
    counter("ThrottledRequests", "Throttled Requests.", Total, THROTTLING),
    gauge("Messages", "Count of messages in a Queue/Topic.", Unit::Count, Average, ENTITY),
    gauge(
        "ActiveMessages",
        "Count of active messages in a Queue/Topic.",
        Unit::Count,
        Average,
        ENTITY,
    ),
    gauge(
        "DeadletteredMessages",
        "Count of dead-lettered messages in a Queue/Topic.",
        Unit::Count,
        Average,
        ENTITY,
    ),
    gauge(
        "ScheduledMessages",
        "Count of scheduled messages in a Queue/Topic.",
        Unit::Count,
        Average,
        ENTITY,
    ),
    gauge("Size", "Size", Unit::Bytes, Average, ENTITY),
    gauge("ActiveConnections", "ActiveConnections", Unit::Count, Total, &[]),
    counter("ConnectionsOpened", "Connections Opened.", Average, ENTITY),
    counter("ConnectionsClosed", "Connections Closed.", Average, ENTITY),
    gauge(
        "PendingCheckpointOperationCount",
        "Pending Checkpoint Operations Count.",
        Unit::Count,
        Total,
        &[],
    ),
    gauge("ServerSendLatency", "Server Send Latency.", Unit::MilliSeconds, Average, ENTITY),
    gauge("ReplicationLagCount", "ReplicationLagCount", Unit::Count, Maximum, ENTITY),
    gauge("ReplicationLagDuration", "ReplicationLagDuration", Unit::Seconds, Maximum, ENTITY),
    gauge("CPUXNS", "CPU (Deprecated)", Unit::Percent, Maximum, REPLICA),
    gauge("WSXNS", "Memory Usage (Deprecated)", Unit::Percent, Maximum, REPLICA),
];

/// The metric with this name, in any letter case.
pub fn find(name: &str) -> Option<&'static Definition> {
    ALL.iter().find(|metric| metric.name.eq_ignore_ascii_case(name))
}

const fn gauge(
    name: &'static str,
    display_name: &'static str,
    unit: Unit,
    primary: Aggregation,
    dimensions: Dimensions,
) -> Definition {
    Definition { name, display_name, unit, primary, dimensions, is_counter: false }
}

const fn counter(
    name: &'static str,
    display_name: &'static str,
    primary: Aggregation,
    dimensions: Dimensions,
) -> Definition {
    Definition { is_counter: true, ..gauge(name, display_name, Unit::Count, primary, dimensions) }
}
