#!/usr/bin/env bash
# The Service Bus SDK for Java, JUnit and Checkstyle, at the versions in pom.xml. A JDK of 17 or
# later and Maven must be there.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
folder=${AUTOBUS_TOOLS:-$root/.ci/tools}/servicebus-java
pom=$root/tests/live/sdks/java/pom.xml

cmp --silent "$pom" "$folder/installed" && exit
rm -rf "$folder"
for profile in sdk checkstyle; do
    mvn --quiet --batch-mode --file "$pom" --activate-profiles "$profile" -DoutputDirectory="$folder/$profile" \
        org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies
done
cp "$pom" "$folder/installed"
