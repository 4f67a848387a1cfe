# scripts/package does this stage's work on the host, and shares the next.
FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY . .
RUN scripts/image-files /image

# A static binary and the root certificates, and no shell.
FROM scratch
COPY --from=build --chown=0:0 /image/root /
COPY --from=build --chown=65532:65532 /image/empty /home/nonroot
# A SQLite database and its key go to /data/outhook-data.
COPY --from=build --chown=65532:65532 /image/empty /data
USER 65532:65532
WORKDIR /data
VOLUME /data
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
ENV OUTHOOK_LISTEN=0.0.0.0:8040 OUTHOOK_PUBLIC_URL=http://localhost:8040
EXPOSE 8040
ENTRYPOINT ["/usr/local/bin/outhook"]
CMD ["serve"]
