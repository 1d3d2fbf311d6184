# One image for Beam's workers and for the command line:   docker build --tag clipshard .
# A Dataflow Flex Template's launcher:                     docker build --target flex --tag clipshard-flex .

# A worker's Python and Beam must be the launcher's. Beam's version is the one in constraints.txt.
ARG PYTHON_VERSION=3.11
ARG BEAM_VERSION=2.77.0
ARG FLEX_LAUNCHER=gcr.io/dataflow-templates-base/python311-template-launcher-base:20240812-rc01

FROM apache/beam_python${PYTHON_VERSION}_sdk:${BEAM_VERSION} AS beam
FROM ${FLEX_LAUNCHER} AS launcher

FROM python:${PYTHON_VERSION}-slim-bookworm AS install
ARG EXTRAS=gcp,aws
WORKDIR /src
COPY constraints.txt pyproject.toml setup.py README.md ./
COPY configs configs
COPY clipshard clipshard
COPY pipeline pipeline
COPY transforms transforms
# The environment keeps its own pip, which Beam's boot program runs.
RUN python -m venv /opt/installer \
    && /opt/installer/bin/pip install --no-cache-dir --constraint constraints.txt uv \
    && python -m venv /opt/clipshard \
    && /opt/installer/bin/uv pip install --python /opt/clipshard --compile-bytecode \
        --constraints constraints.txt ".[${EXTRAS}]"

FROM python:${PYTHON_VERSION}-slim-bookworm AS base
COPY --from=install /opt/clipshard /opt/clipshard
COPY --from=beam /opt/apache/beam /opt/apache/beam
# Without the second, boot makes a new environment that can't see ours. The third is where Dataflow mounts a GPU's driver.
ENV PATH=/opt/clipshard/bin:/opt/apache/beam:${PATH} \
    RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1 \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64

FROM base AS flex
COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher
COPY deploy/dataflow/flex_main.py /template/flex_main.py
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/flex_main.py
ENTRYPOINT ["/opt/google/dataflow/python_template_launcher"]

FROM base AS worker
COPY deploy/docker/entrypoint.sh /opt/entrypoint.sh
WORKDIR /data
ENTRYPOINT ["/bin/sh", "/opt/entrypoint.sh"]
