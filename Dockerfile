FROM python:3.14-slim AS build
RUN python -m venv /opt/crossmode
WORKDIR /source
COPY requirements/cluster.lock requirements/
RUN /opt/crossmode/bin/pip install --no-cache-dir --no-deps --requirement requirements/cluster.lock
COPY pyproject.toml README.md ./
COPY service service
COPY migrations migrations
RUN /opt/crossmode/bin/pip install --no-cache-dir --no-deps .

FROM python:3.14-slim
COPY --from=build /opt/crossmode /opt/crossmode
RUN useradd --create-home --uid 10001 crossmode && install -d -o crossmode -m 700 /data
USER 10001
ENV PATH=/opt/crossmode/bin:$PATH CROSSMODE_HOME=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/healthz')"]
CMD ["crossmode", "serve", "--host", "0.0.0.0"]
