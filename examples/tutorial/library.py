"""A lending library."""

import os

import psycopg


def connect() -> psycopg.Connection:
    return psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)


def add(title: str) -> None:
    with connect() as database:
        database.execute("INSERT INTO books (title) VALUES (%s)", [title])


def lend(title: str, reader: str) -> bool:
    """Says whether the book was on the shelf."""
    with connect() as database:
        update = "UPDATE books SET reader = %s WHERE title = %s AND reader IS NULL"
        return database.execute(update, [reader, title]).rowcount == 1


def shelf() -> list[str]:
    with connect() as database:
        rows = database.execute("SELECT title FROM books WHERE reader IS NULL ORDER BY title")
        return [title for (title,) in rows]
