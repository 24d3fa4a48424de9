apiVersion: v2
name: autobus
description: Keeps Azure Service Bus Premium namespaces at the right number of messaging units
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
