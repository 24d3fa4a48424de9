//! One local Service Bus namespace: AMQP 1.0, durable queues and a unit budget.
