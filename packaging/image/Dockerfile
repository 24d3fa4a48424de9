# Build from the repository's root: docker build --file packaging/image/Dockerfile --tag autobus .

FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked && packaging/image/root.sh target/release/autobus /image

FROM scratch
LABEL org.opencontainers.image.title=autobus \
      org.opencontainers.image.description="Autoscaler for Azure Service Bus Premium"
COPY --from=build /image/root/ /
COPY --from=build --chown=65532:65532 /image/data/ /var/lib/

# The data folder is the only one that is written, so temporary files go there too.
ENV PATH=/usr/bin \
    AUTOBUS_DATA=/var/lib/autobus \
    TMPDIR=/var/lib/autobus \
    AUTOBUS_API=0.0.0.0:7443 \
    AUTOBUS_PORTAL=0.0.0.0:7080
VOLUME /var/lib/autobus
EXPOSE 7080 7443
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["/usr/bin/autobus"]
CMD ["serve"]
