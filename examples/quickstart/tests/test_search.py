import unittest

from tests.client import call


class Search(unittest.TestCase):
    def test_only_matching_notes_are_found(self):
        for text in ("Water the ferns", "Repot the ferns", "Call the plumber"):
            call("POST", "/notes", {"text": text})
        _, found = call("GET", "/notes?containing=ferns")
        self.assertEqual({note["text"] for note in found}, {"Water the ferns", "Repot the ferns"})

    def test_a_search_is_text_and_not_sql(self):
        call("POST", "/notes", {"text": "Private"})
        self.assertEqual(call("GET", "/notes?containing=%27+OR+1=1+--"), (200, []))
