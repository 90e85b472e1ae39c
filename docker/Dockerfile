# From the repository's root:  docker build -f docker/Dockerfile -t markval .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
COPY docker/build-packages.txt /source/
RUN apt-get update \
 && xargs apt-get install -y --no-install-recommends </source/build-packages.txt
COPY CMakeLists.txt /source/
COPY proto /source/proto
COPY server /source/server
COPY client /source/client
RUN cmake -S /source -B /build -G Ninja -DMARKVAL_TESTS=OFF \
 && cmake --build /build \
 && cmake --install /build --strip

FROM ${BASE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
    libcsv3 libfmt9 libgrpc++1.51 libhwy1 libsqlite3-0 libssl3 libutf8proc2 zlib1g \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --uid 10001 --no-create-home markval \
 && install -d -o 10001 -m 700 /var/lib/markval
COPY --from=build /usr/local/bin/markval /usr/local/bin/markval
USER 10001
# This makes the volume the default of `serve --data`, whatever command is given.
ENV XDG_STATE_HOME=/var/lib
VOLUME /var/lib/markval
ENTRYPOINT ["markval"]
# This listens on the container's own loopback only. docs/operations.md says how to open it.
CMD ["serve"]
