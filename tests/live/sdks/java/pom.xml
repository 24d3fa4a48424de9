<?xml version="1.0" encoding="UTF-8"?>
<!-- This only names the jars that .ci/install/service-bus-java.sh copies, a folder for each profile. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>autobus</groupId>
  <artifactId>sdk-tests</artifactId>
  <version>0</version>

  <profiles>
    <profile>
      <id>sdk</id>
      <dependencies>
        <dependency>
          <groupId>com.azure</groupId>
          <artifactId>azure-messaging-servicebus</artifactId>
          <version>7.17.20</version>
        </dependency>
        <dependency>
          <groupId>org.junit.platform</groupId>
          <artifactId>junit-platform-console-standalone</artifactId>
          <version>6.1.3</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>checkstyle</id>
      <dependencies>
        <dependency>
          <groupId>com.puppycrawl.tools</groupId>
          <artifactId>checkstyle</artifactId>
          <!-- The last that runs on Java 17. -->
          <version>12.3.1</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
