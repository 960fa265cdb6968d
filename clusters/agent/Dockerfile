# The agent's image, for machines that have a container engine and a network.
# `dra-conformance images build --engine docker` fills in the build context, PACKAGES and the tag.
ARG BASE=docker.io/library/python:3.13-slim-trixie
FROM ${BASE}

# The versions that the harness itself runs with.
ARG PACKAGES="grpcio msgspec protobuf typing_extensions"
RUN pip install --no-cache-dir --only-binary=:all: ${PACKAGES}

ENV PYTHONPATH=/opt/agent
COPY fake_driver /opt/agent/fake_driver
COPY node_agent /opt/agent/node_agent
CMD ["python", "-m", "fake_driver", "--help"]
