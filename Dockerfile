FROM python:3.12-slim

ENV NUMBA_CACHE_DIR=/opt/driftbandit/cache \
    PYTHONUNBUFFERED=1

WORKDIR /opt/driftbandit
COPY pyproject.toml README.md LICENSE source/
COPY src source/src
RUN pip install --no-cache-dir "./source[serve,postgres]" && rm -r source

# To serve other policies without a pause: --build-arg PRECOMPILE=--all, or "--policy sw-ucb ...".
ARG PRECOMPILE=""
RUN driftbandit precompile --live-only $PRECOMPILE

# Without DRIFTBANDIT_STORE, the store is an SQLite file in this folder, with its tokens.
RUN useradd --uid 10001 --create-home driftbandit && install -d -o driftbandit /data
VOLUME /data
USER 10001
WORKDIR /data

EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/ready', trust_env=False).raise_for_status()"]
CMD ["driftbandit", "serve", "--host", "0.0.0.0"]
