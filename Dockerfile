FROM python:3.11-slim-trixie AS build
RUN python -m venv /opt/evaluable
WORKDIR /source
COPY . .
RUN /opt/evaluable/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim-trixie
# Agents' commands can use the programs under /usr, so add here whatever yours need.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home evaluable \
    && install --directory --owner evaluable --group evaluable /data /workspaces
COPY --from=build /opt/evaluable /opt/evaluable
ENV PATH=/opt/evaluable/bin:$PATH EVALUABLE_DATA_DIR=/data
USER 10001
WORKDIR /home/evaluable
EXPOSE 8700
ENTRYPOINT ["evaluable"]
CMD ["api", "--host", "0.0.0.0", "--port", "8700"]
