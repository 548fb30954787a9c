services:
  # Not `app`: Chromium would insist on https for that name.
  web:
    build:
      context: app
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.13-slim}
    environment:
      NOTES_BUG: ${NOTES_BUG:-}
    ports:
      - "127.0.0.1::8080"
