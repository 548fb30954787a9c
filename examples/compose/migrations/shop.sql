CREATE TABLE IF NOT EXISTS products (
    name text PRIMARY KEY,
    cents integer NOT NULL CHECK (cents > 0)
);

INSERT INTO products VALUES ('anchor', 12900), ('compass', 4500), ('rope', 1250)
ON CONFLICT DO NOTHING;

\copy (SELECT json_object_agg(name, cents) FROM products) TO '/site/catalogue.json'
