name: autobus check
description: Finds the mistakes in Azure autoscale settings, in Terraform, Bicep and ARM templates
branding:
  icon: check-circle
  color: blue

inputs:
  paths:
    description: The folders and files to check, one to a line
    default: .
  parameters:
    description: .tfvars, .bicepparam or ARM parameter files, one to a line
    default: ""
  ignore:
    description: The codes of checks to switch off, with commas between them
    default: ""
  sarif:
    description: A file to write the findings to as well, for code scanning
    default: ""

runs:
  using: composite
  steps:
    - name: Install autobus
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/install.sh"'
    - name: Check
      shell: bash
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_PARAMETERS: ${{ inputs.parameters }}
        INPUT_IGNORE: ${{ inputs.ignore }}
        INPUT_SARIF: ${{ inputs.sarif }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/check.sh"'
