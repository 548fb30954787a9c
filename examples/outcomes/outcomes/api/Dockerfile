ARG PYTHON_IMAGE=python:3.13-slim
FROM ${PYTHON_IMAGE}
WORKDIR /group
COPY . .
ENV PYTHONPATH=/group/helpers
ENTRYPOINT ["python3", "-u", "runner.py"]
