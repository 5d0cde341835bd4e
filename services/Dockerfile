# One image for the three services. From the repository's root:
#   docker build --file services/Dockerfile --tag prismadv:0.1.0 .
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS base
# Spark's start script calls ps.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/prismadv/venv/bin:$PATH

FROM base AS build
RUN apt-get update && apt-get install --yes --no-install-recommends maven
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY prismadv prismadv
COPY sifta sifta
COPY services/prismadv_services services/prismadv_services
# Such as s3fs, gcsfs or adlfs for storage in a bucket.
ARG EXTRA_PACKAGES=""
RUN python -m venv /opt/prismadv/venv \
    && /opt/prismadv/venv/bin/pip install --no-cache-dir --constraint constraints.txt '.[model,registry,spark]' ${EXTRA_PACKAGES}
RUN python -c 'import shutil, sys; from prismadv.validation.engines.spark.jars import deequ_jars; shutil.copytree(deequ_jars()[0].parent, sys.argv[1])' /opt/prismadv/jars

FROM base
# Hadoop needs a name for the user. A new Docker volume takes the folder's owner.
RUN groupadd --gid 10001 prismadv \
    && useradd --uid 10001 --gid 10001 --home-dir /tmp --no-create-home --shell /usr/sbin/nologin prismadv \
    && install --directory --owner 10001 --group 10001 /var/lib/prismadv
COPY --from=build /opt/prismadv /opt/prismadv
ENV PRISMADV_DEEQU_JARS=/opt/prismadv/jars PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /tmp
EXPOSE 9464
ENTRYPOINT ["prismadv"]
CMD ["--help"]
