"""Makes the library's table, with its first book."""

import library

with library.connect() as database:
    database.execute("CREATE TABLE books (title text PRIMARY KEY, reader text)")
library.add("Emma")
