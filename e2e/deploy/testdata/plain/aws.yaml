awsRegion: YOUR_REGION
rbac: {serviceAccount: {annotations: {eks.amazonaws.com/role-arn: YOUR_ROLE_ARN}}}
# Only scaleshim calls the cloud.
podAnnotations: {eks.amazonaws.com/skip-containers: cluster-autoscaler}
