#!/usr/bin/env bash
# Installs Bicep, OpenTofu and the azurerm provider from conda-forge.
set -euo pipefail

folder=${AUTOBUS_TOOLS:-$(dirname "$0")/../tools}/iac
# This Bicep does not start on a .NET newer than 8.
packages=(bicep=0.29.47 dotnet-runtime=8 opentofu=1.11.5 terraform-provider-azurerm=4.74.0)

[[ -f $folder/installed && $(<"$folder/installed") == "${packages[*]}" ]] && exit
rm -rf "$folder"
micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "${packages[@]}"
echo "${packages[*]}" >"$folder/installed"
