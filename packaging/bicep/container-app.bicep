metadata description = 'autobus on Azure Container Apps, with an identity that has the least rights. See docs/containers.md.'

@description('The name of the app and of its identity.')
param name string = 'autobus'

param location string = resourceGroup().location

@description('A Container Apps environment in this resource group.')
param environmentName string

@description('The id of the container registry that holds the image.')
param registryId string

@description('The image in that registry.')
param image string = 'autobus:0.1.0'

@description('The configuration file of `serve`, as text.')
@minLength(1)
param config string

@description('Files to put beside it: each name with its text.')
param files object = {}

@description('The ids of the namespaces that autobus may resize. It can only watch any other.')
param scaledNamespaceIds string[] = []

@description('The subscriptions whose namespaces it may read, besides those of the scaled ones.')
param watchedSubscriptionIds string[] = [subscription().subscriptionId]

@description('A PostgreSQL URL. With one there is a standby; with none, history, pins and pauses end with each replica.')
@secure()
param databaseUrl string = ''

@description('Variables that hold secrets, such as AUTOBUS_OIDC_CLIENT_SECRET: each name with its value.')
@secure()
param secrets object = {}

@description('Whether the portal can be reached from outside the environment.')
param isExternal bool = false

resource environment 'Microsoft.App/managedEnvironments@2024-03-01' existing = {
  name: environmentName
}

resource registry 'Microsoft.ContainerRegistry/registries@2023-07-01' existing = {
  name: last(split(registryId, '/'))
  scope: resourceGroup(split(registryId, '/')[2], split(registryId, '/')[4])
}

module identity 'identity.bicep' = {
  name: '${name}-identity'
  params: {
    name: name
    location: location
    scaledNamespaceIds: scaledNamespaceIds
    watchedSubscriptionIds: watchedSubscriptionIds
  }
}

module pull 'rights/pull.bicep' = {
  name: '${name}-pull'
  scope: resourceGroup(split(registryId, '/')[2], split(registryId, '/')[4])
  params: {
    registryName: registry.name
    principalId: identity.outputs.principalId
  }
}

var identityId = resourceId('Microsoft.ManagedIdentity/userAssignedIdentities', name)
var portalUrl = 'https://${name}${isExternal ? '' : '.internal'}.${environment.properties.defaultDomain}'
var replicas = empty(databaseUrl) ? 1 : 2

// Only a secret can be mounted as a file. A secret's name may hold few characters, hence the hashes.
var mounted = items(union(files, { 'autobus.toml': config }))
var variables = items(union(secrets, empty(databaseUrl) ? {} : { AUTOBUS_DATABASE: databaseUrl }))

// /readyz fails when a single namespace is in trouble, and would take the portal away from whoever
// came to mend that.
var health = { path: '/healthz', port: 7443, scheme: 'HTTP' }

resource app 'Microsoft.App/containerApps@2024-03-01' = {
  name: name
  location: location
  identity: {
    type: 'UserAssigned'
    userAssignedIdentities: { '${identityId}': {} }
  }
  dependsOn: [pull]
  properties: {
    environmentId: environment.id
    configuration: {
      activeRevisionsMode: 'Single'
      ingress: { external: isExternal, targetPort: 7080, allowInsecure: false }
      registries: [{ server: registry.properties.loginServer, identity: identityId }]
      secrets: concat(
        map(mounted, file => { name: 'file-${uniqueString(file.key)}', value: file.value }),
        map(variables, variable => { name: 'variable-${uniqueString(variable.key)}', value: variable.value })
      )
    }
    template: {
      containers: [
        {
          name: 'autobus'
          image: '${registry.properties.loginServer}/${image}'
          args: [
            'serve'
            '--config=/etc/autobus/autobus.toml'
            '--managed-identity'
            '--behind-proxy'
            '--portal-url=${portalUrl}'
          ]
          env: concat(
            [
              { name: 'AZURE_CLIENT_ID', value: identity.outputs.clientId }
              // A changed secret starts no new revision, but a changed variable does.
              { name: 'FILES_DIGEST', value: uniqueString(string(mounted)) }
            ],
            map(variables, variable => { name: variable.key, secretRef: 'variable-${uniqueString(variable.key)}' })
          )
          resources: { cpu: json('0.25'), memory: '0.5Gi' }
          probes: [
            { type: 'Startup', httpGet: health, timeoutSeconds: 5, periodSeconds: 10, failureThreshold: 10 }
            { type: 'Liveness', httpGet: health, timeoutSeconds: 5, periodSeconds: 10, failureThreshold: 6 }
            { type: 'Readiness', httpGet: health, timeoutSeconds: 5, periodSeconds: 10 }
          ]
          volumeMounts: [{ volumeName: 'config', mountPath: '/etc/autobus' }]
        }
      ]
      volumes: [
        {
          name: 'config'
          storageType: 'Secret'
          secrets: map(mounted, file => { secretRef: 'file-${uniqueString(file.key)}', path: file.key })
        }
      ]
      // By default an app with no requests is scaled to nothing.
      scale: { minReplicas: replicas, maxReplicas: replicas }
    }
  }
}

output portalUrl string = portalUrl
