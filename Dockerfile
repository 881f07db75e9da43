FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --home-dir /data signoff \
    && install -d -o signoff -m 0700 /data
COPY --from=build /usr/local/bin/signoff /usr/local/bin/signoff
USER signoff
WORKDIR /data
VOLUME /data
ENV SIGNOFF_LISTEN=0.0.0.0:8787 SIGNOFF_DATA_DIR=/data
EXPOSE 8787
ENTRYPOINT ["signoff"]
CMD ["serve"]
