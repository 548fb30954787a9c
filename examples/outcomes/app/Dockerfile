ARG PYTHON_IMAGE=python:3.13-slim
FROM ${PYTHON_IMAGE}
WORKDIR /app
COPY notes.py index.html ./
CMD ["python3", "-u", "notes.py", "--host", "0.0.0.0"]
