import json
import unittest
import uuid

from clients import SqlError, get, redis, sql


class Shop(unittest.TestCase):
    def test_the_migration_stocked_the_shelves(self):
        names = sql("SELECT name FROM products ORDER BY name")
        self.assertEqual(names, ["anchor", "compass", "rope"])

    def test_nothing_is_free(self):
        with self.assertRaisesRegex(SqlError, "check constraint"):
            sql("INSERT INTO products VALUES ('air', 0)")

    def test_the_catalogue_shows_the_prices_in_the_database(self):
        [cents] = sql("SELECT cents FROM products WHERE name = 'rope'")
        self.assertEqual(json.loads(get("/catalogue.json"))["rope"], int(cents))

    def test_a_basket_adds_up(self):
        basket = f"basket:{uuid.uuid4()}"
        redis(f"HINCRBY {basket} rope 2")
        self.assertEqual(redis(f"HINCRBY {basket} rope 3"), "5")
