# The agent's image, for machines that have a container engine and a network.
# `dra-conformance images build --engine docker` fills in the build context, PACKAGES and the tag.
ARG BASE=docker.io/library/python:3.13-slim-trixie
ARG BUSYBOX=docker.io/library/busybox:1.37-musl
FROM ${BUSYBOX} AS busybox
FROM ${BASE}

# For a profile's probe and for `launch.binaries`, as in the image that is built from packages.
COPY --from=busybox /bin/busybox /usr/bin/busybox
RUN busybox --install -s /usr/bin

# The versions that the harness itself runs with.
ARG PACKAGES="grpcio msgspec protobuf typing_extensions"
RUN pip install --no-cache-dir --only-binary=:all: ${PACKAGES}

ENV PYTHONPATH=/opt/agent
COPY fake_driver /opt/agent/fake_driver
COPY node_agent /opt/agent/node_agent
COPY node_common /opt/agent/node_common
CMD ["python", "-m", "fake_driver", "--help"]
