# The plain manifests, for kubectl apply -k or as a base: see docs/deployment.md.
# Fill in the YOUR_ values of the cloud's file, or patch them in an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - common.yaml
  # On Azure, name azure.yaml instead, and add parking.yaml if a scale set parks.
  - aws.yaml
