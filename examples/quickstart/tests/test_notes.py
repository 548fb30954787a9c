import unittest

from tests.client import call


class Notes(unittest.TestCase):
    def test_a_note_is_stored(self):
        status, note = call("POST", "/notes", {"text": "Café at nine"})
        self.assertEqual(status, 201)
        stored = call("GET", f"/notes/{note['id']}")
        self.assertEqual(stored, (200, {"id": note["id"], "text": "Café at nine"}))

    def test_a_deleted_note_is_gone(self):
        _, note = call("POST", "/notes", {"text": "Short-lived"})
        self.assertEqual(call("DELETE", f"/notes/{note['id']}")[0], 200)
        self.assertEqual(call("GET", f"/notes/{note['id']}")[0], 404)

    def test_a_blank_or_overlong_note_is_refused(self):
        for text in ("  ", "x" * 281, None):
            self.assertEqual(call("POST", "/notes", {"text": text})[0], 400)
