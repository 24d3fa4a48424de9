metadata description = 'A managed identity with the least rights that autobus needs. It serves the Helm chart too.'

param name string = 'autobus'

param location string = resourceGroup().location

@description('The ids of the namespaces that autobus may resize. It can only watch any other.')
param scaledNamespaceIds string[] = []

@description('The subscriptions whose namespaces it may read, besides those of the scaled ones.')
param watchedSubscriptionIds string[] = [subscription().subscriptionId]

@description('For workload identity: the OpenID Connect issuer of the cluster.')
param clusterIssuer string = ''

@description('For workload identity: the service account, as NAMESPACE:NAME.')
param serviceAccount string = 'autobus:autobus'

resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: name
  location: location

  resource federation 'federatedIdentityCredentials' = if (!empty(clusterIssuer)) {
    name: 'kubernetes'
    properties: {
      issuer: clusterIssuer
      subject: 'system:serviceaccount:${serviceAccount}'
      audiences: ['api://AzureADTokenExchange']
    }
  }
}

var subscriptionIds = union(
  map(watchedSubscriptionIds, id => toLower(id)),
  map(scaledNamespaceIds, id => toLower(split(id, '/')[2]))
)

module reading 'rights/subscription.bicep' = [
  for id in subscriptionIds: {
    // Azure ties the name of a subscription's deployment to one region.
    name: 'autobus-read-${uniqueString(identity.id, resourceGroup().location)}'
    scope: subscription(id)
    params: { principalId: identity.properties.principalId }
  }
]

module resizing 'rights/resize.bicep' = [
  for id in scaledNamespaceIds: {
    name: 'autobus-resize-${uniqueString(identity.id, id)}'
    scope: resourceGroup(split(id, '/')[2], split(id, '/')[4])
    params: {
      namespaceName: last(split(id, '/'))
      principalId: identity.properties.principalId
      roleId: reading[indexOf(subscriptionIds, toLower(split(id, '/')[2]))].outputs.resizerRoleId
    }
  }
]

output clientId string = identity.properties.clientId
output principalId string = identity.properties.principalId
