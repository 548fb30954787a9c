services:
  db:
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_USER: library
      POSTGRES_PASSWORD: development
      POSTGRES_DB: library
    ports: ["5432:5432"]
    volumes: ["data:/var/lib/postgresql/data"]

volumes:
  data:
