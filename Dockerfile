FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package endpointslice-controller
# The image holds the program, the few shared libraries that it links, and nothing else.
RUN mkdir /image \
    && cp target/release/endpointslice-controller /image/ \
    && cp --parents --dereference --target-directory=/image \
        $(ldd /image/endpointslice-controller | grep -o '/[^ ]*') /etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/endpointslice-controller"]
