FROM python:3.11-slim-trixie AS base

FROM base AS build
RUN python -m venv /opt/pixrelay
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY cli cli
COPY services services
COPY shared shared
RUN /opt/pixrelay/bin/pip install --no-cache-dir --constraint constraints.txt '.[otel]'
# The base's own package is older than the server in compose.yaml.
RUN /opt/pixrelay/bin/python -m pixrelay.servers.install_nats

FROM base
# The servers are for `pixrelay up` and `pixrelay demo` in a single container.
RUN mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.d/pixrelay.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends postgresql \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /app --no-create-home pixrelay \
    && install -d -o pixrelay -g pixrelay /app /app/config /app/data
COPY --from=build /opt/pixrelay /opt/pixrelay
COPY --from=build /root/.local/share/pixrelay/bin/nats-server /usr/local/bin/

ENV PATH=/opt/pixrelay/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    PIXIV_DOWNLOADER_CONFIG=/app/config/standalone.config.json \
    PIXIV_DOWNLOAD_DIR=/app/data/downloads \
    PIXIV_DATABASE_PATH=/app/data/pixiv-downloader.db \
    PIXRELAY_DATA_DIR=/app/data/pixrelay
USER 10001:10001
WORKDIR /app
VOLUME /app/data
EXPOSE 8090 8091
ENTRYPOINT ["pixrelay"]
CMD ["up"]
