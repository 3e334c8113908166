cloudProvider: azure
azureSubscriptionID: YOUR_SUBSCRIPTION_ID
azureResourceGroup: YOUR_RESOURCE_GROUP
azureUseWorkloadIdentityExtension: true
rbac: {serviceAccount: {annotations: {azure.workload.identity/client-id: YOUR_CLIENT_ID}}}
podLabels: {azure.workload.identity/use: "true"}
# Only scaleshim calls the cloud.
podAnnotations: {azure.workload.identity/skip-containers: cluster-autoscaler}
