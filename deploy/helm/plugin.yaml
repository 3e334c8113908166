# Helm 4 takes a post-renderer only as a plugin. This one runs scaleshim inject from
# the PATH, and adds each --post-renderer-args: see docs/migrating.md.
apiVersion: v1
name: scaleshim
version: 1.0.0
type: postrenderer/v1
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: scaleshim
      args: [inject]
