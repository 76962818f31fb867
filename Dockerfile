# image/build runs the same script on the host, and passes its result in place of this stage.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# For --version: pass --build-arg ENDPOINTSLICE_CONTROLLER_COMMIT=$(git rev-parse --short HEAD).
ARG ENDPOINTSLICE_CONTROLLER_COMMIT
RUN image/stage /rootfs

FROM scratch
COPY --from=build /rootfs /
USER 65532:65532
ENTRYPOINT ["/endpointslice-controller"]
