# docs/install.md says how to build and run this image.
FROM golang:1.26 AS build
ARG VERSION=
ENV CGO_ENABLED=0 GOFLAGS=-trimpath
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    go build -ldflags "-s -w -X dxp/internal/version.release=$VERSION" -o /image/usr/bin/ ./cmd/dxp && \
    install -D -m 644 -t /image/usr/share/doc/dxp LICENSE && \
    go run ./packaging notices ./cmd/dxp > /image/usr/share/doc/dxp/NOTICES.txt && \
    install -D -m 644 -t /image/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt && \
    install -d -m 1777 /image/tmp && \
    install -d -o 65532 -g 65532 /image/srv/dxp

# The program is static and has its own time zones, so the image needs no system.
FROM scratch
COPY --from=build /image /
USER 65532:65532
# The data folder is ./dxp-data here, so each command finds the node as it does anywhere else.
WORKDIR /srv/dxp
VOLUME /srv/dxp
ENV PATH=/usr/bin HOME=/srv/dxp DXP_LISTEN=:8470
EXPOSE 8470
ENTRYPOINT ["dxp"]
CMD ["serve"]
