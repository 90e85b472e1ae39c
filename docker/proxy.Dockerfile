# From the repository's root:  docker build -f docker/proxy.Dockerfile -t markval-proxy .
# This is Debian's nginx, which is the one that the tests run.
ARG BASE=debian:12-slim

FROM ${BASE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends nginx \
 && rm -rf /var/lib/apt/lists/*
USER 10001
# On this signal, calls under way get `worker_shutdown_timeout` to end.
STOPSIGNAL SIGQUIT
ENTRYPOINT ["nginx"]
