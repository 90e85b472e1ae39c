# From the repository's root:  docker build -f docker/Dockerfile -t markval .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
COPY docker/build-packages.txt /source/
RUN apt-get update \
 && xargs apt-get install -y --no-install-recommends </source/build-packages.txt \
 && rm -rf /var/lib/apt/lists/*
COPY CMakeLists.txt /source/
COPY packaging /source/packaging
COPY proto /source/proto
COPY server /source/server
COPY client /source/client
RUN cmake -S /source -B /build -G Ninja -DMARKVAL_TESTS=OFF \
 && cmake --build /build -j "$(nproc)" \
 && strip /build/markval /build/example_simulator

FROM ${BASE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
    libcsv3 libfmt9 libgrpc++1.51 libhwy1 libmicrohttpd12 libprometheus-cpp-core1.0 \
    libsqlite3-0 libutf8proc2 openssl \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --uid 10001 --no-create-home markval \
 && install -d -o 10001 -m 700 /var/lib/markval
COPY --from=build /build/markval /build/example_simulator /usr/local/bin/
COPY docker/entrypoint.sh /usr/local/bin/entrypoint
COPY packaging/NOTICE /usr/local/share/doc/markval/
USER 10001
# This makes the volume the default of `serve --data`, whatever command is given.
ENV XDG_STATE_HOME=/var/lib
VOLUME /var/lib/markval
EXPOSE 50051 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["entrypoint", "check"]
ENTRYPOINT ["entrypoint"]
CMD ["start"]
