cloudProvider: azure
fullnameOverride: autoscaler
autoscalingGroups:
- name: pool
  minSize: 1
  maxSize: 10
azureSubscriptionID: 00000000-0000-0000-0000-000000000001
azureResourceGroup: nodes
azureTenantID: 00000000-0000-0000-0000-000000000002
azureClientID: 00000000-0000-0000-0000-000000000003
azureClientSecret: hunter2
extraArgs:
  balancing-label: pool
initContainers: []
