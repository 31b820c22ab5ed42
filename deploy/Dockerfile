# From the repository's root: docker build -f deploy/Dockerfile -t wowcast .
FROM python:3.12.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/wowcast && /opt/wowcast/bin/pip install --no-cache-dir /source

FROM python:3.12.11-slim-bookworm
COPY --from=build /opt/wowcast /opt/wowcast
RUN groupadd --gid 10001 wowcast && useradd --uid 10001 --gid 10001 --create-home wowcast \
    && install -d -o wowcast -g wowcast -m 700 /data && install -d -o wowcast -g wowcast -m 750 /tokens
# Kernels are compiled for the machine that runs them, so their cache belongs in the volume.
ENV PATH=/opt/wowcast/bin:$PATH PYTHONUNBUFFERED=1 XDG_CACHE_HOME=/data/cache
USER 10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["wowcast"]
CMD ["--help"]
