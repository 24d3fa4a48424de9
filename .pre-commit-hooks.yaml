# A change to one file can break a setting in another, so each hook checks the whole repository, or the
# paths in its `args`.
- id: autobus-check
  name: autobus check
  description: Finds the mistakes in Azure autoscale settings. Builds autobus with cargo on first use.
  language: rust
  entry: autobus check
  args: [.]
  pass_filenames: false
  files: \.(tf|tfvars|bicep|bicepparam|jsonc?)$
- id: autobus-check-installed
  name: autobus check
  description: Finds the mistakes in Azure autoscale settings, with the autobus on the PATH.
  language: system
  entry: autobus check
  args: [.]
  pass_filenames: false
  files: \.(tf|tfvars|bicep|bicepparam|jsonc?)$
