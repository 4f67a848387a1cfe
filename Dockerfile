FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY . .
RUN cargo install --locked --path . --root /installed && mkdir /empty

# glibc and the root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /installed/bin/outhook /usr/local/bin/outhook
# A SQLite database and its key go to /data/outhook-data.
COPY --from=build --chown=65532:65532 /empty /data
WORKDIR /data
VOLUME /data
ENV OUTHOOK_LISTEN=0.0.0.0:8040 OUTHOOK_PUBLIC_URL=http://localhost:8040
EXPOSE 8040
ENTRYPOINT ["/usr/local/bin/outhook"]
CMD ["serve"]
