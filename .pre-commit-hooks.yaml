- id: rollsim-plan
  name: rollsim plan
  description: Predicts what rolling out these Kubernetes manifests will do, and fails on an error
  entry: rollsim plan
  language: rust
  types: [yaml]
  # A workload and its claims, budgets and Services must be in one plan.
  require_serial: true
