// Defines autobus's two roles in a subscription, and gives the one that only reads.
targetScope = 'subscription'

param principalId string

// A role's name must be unique in the tenant.
resource reader 'Microsoft.Authorization/roleDefinitions@2022-04-01' = {
  name: guid(subscription().id, 'autobus reader')
  properties: {
    roleName: 'autobus reader (${subscription().subscriptionId})'
    description: 'Reads the sizes, entities, metrics and autoscale settings of Service Bus namespaces.'
    type: 'CustomRole'
    assignableScopes: [subscription().id]
    permissions: [
      {
        actions: [
          'Microsoft.ServiceBus/namespaces/read'
          'Microsoft.ServiceBus/namespaces/queues/read'
          'Microsoft.ServiceBus/namespaces/topics/read'
          'Microsoft.Insights/metrics/read'
          'Microsoft.Insights/autoscalesettings/read'
          'Microsoft.Insights/eventtypes/values/read'
        ]
      }
    ]
  }
}

resource resizer 'Microsoft.Authorization/roleDefinitions@2022-04-01' = {
  name: guid(subscription().id, 'autobus resizer')
  properties: {
    roleName: 'autobus resizer (${subscription().subscriptionId})'
    description: 'Updates a Service Bus namespace. Azure has no narrower right to resize one.'
    type: 'CustomRole'
    assignableScopes: [subscription().id]
    permissions: [{ actions: ['Microsoft.ServiceBus/namespaces/write'] }]
  }
}

resource assignment 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(reader.id, principalId)
  properties: { roleDefinitionId: reader.id, principalId: principalId, principalType: 'ServicePrincipal' }
}

output resizerRoleId string = resizer.id
