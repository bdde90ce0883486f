# From the project's root: docker build -f deploy/Dockerfile -t retinue .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
RUN python -m venv /opt/retinue
COPY requirements.txt requirements-dev.txt ./
RUN /opt/retinue/bin/pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml requirements.in README.md LICENSE ./
COPY agents_app agents_app
COPY dashboard dashboard
COPY static static
COPY templates templates
# The extras are pinned to the versions that the tests ran on.
RUN /opt/retinue/bin/pip install --no-cache-dir -c requirements-dev.txt ".[otel]"

FROM python:3.11-slim-bookworm
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 1000 --create-home retinue \
 && install -d -o retinue -g retinue -m 700 /data
COPY --from=build /opt/retinue /opt/retinue
ENV PATH=/opt/retinue/bin:$PATH RETINUE_DATA_DIR=/data PYTHONUNBUFFERED=1
USER retinue
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["retinue", "serve", "--host", "0.0.0.0", "--no-browser"]
