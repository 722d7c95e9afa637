# From the top of the repository:  docker build -f deploy/kubernetes/Dockerfile -t REGISTRY/dbicl:TAG .
FROM python:3.11-slim

COPY pyproject.toml README.md LICENSE /source/
COPY dbicl /source/dbicl
RUN pip install --no-cache-dir "/source[formats,notebook,s3]" \
    && rm -r /source \
    && useradd --uid 1000 --create-home dbicl

USER 1000
WORKDIR /home/dbicl
CMD ["dbicl", "--help"]
