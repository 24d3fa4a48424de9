#!/usr/bin/env bash
# Installs aiosmtpd, the SMTP server that e-mail is tested against.
set -euo pipefail

tools=${AUTOBUS_TOOLS:-$(dirname "$0")/../tools}

python3 -m venv "$tools/smtp"
"$tools/smtp/bin/pip" install --quiet --disable-pip-version-check aiosmtpd==1.4.6
