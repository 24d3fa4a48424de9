// A Premium namespace with one queue, scaled between 1 and 8 messaging units by its CPU.
// It deploys unchanged to Azure and to autobus: see docs/api.md.

@minLength(6)
param name string = 'orders-bicep'
param location string = resourceGroup().location

resource namespace 'Microsoft.ServiceBus/namespaces@2021-11-01' = {
  name: name
  location: location
  // With no capacity stated, deploying again leaves the units where autoscale has put them.
  sku: { name: 'Premium' }

  resource queue 'queues' = {
    name: 'new'
    properties: { maxDeliveryCount: 5 }

    resource sender 'authorizationRules' = {
      name: 'sender'
      properties: { rights: ['Send'] }
    }
  }
}

var rules = [
  { direction: 'Increase', operator: 'GreaterThan', threshold: 75, window: 'PT5M', cooldown: 'PT15M' }
  { direction: 'Decrease', operator: 'LessThan', threshold: 25, window: 'PT30M', cooldown: 'PT45M' }
]

resource autoscale 'Microsoft.Insights/autoscalesettings@2022-10-01' = {
  name: '${name}-autoscale'
  location: location
  properties: {
    enabled: true
    targetResourceUri: namespace.id
    profiles: [
      {
        name: 'default'
        capacity: { minimum: '1', maximum: '8', default: '1' }
        rules: [
          for rule in rules: {
            metricTrigger: {
              metricName: 'NamespaceCpuUsage'
              metricResourceUri: namespace.id
              timeGrain: 'PT1M'
              statistic: 'Average'
              timeWindow: rule.window
              timeAggregation: 'Average'
              operator: rule.operator
              threshold: rule.threshold
            }
            scaleAction: {
              direction: rule.direction
              type: 'ServiceAllowedNextValue'
              value: '1'
              cooldown: rule.cooldown
            }
          }
        ]
      }
    ]
  }
}

output units int = namespace.sku.capacity
output senderRule string = namespace::queue::sender.id
