import library


def test_a_lent_book_leaves_the_shelf():
    assert library.lend("Emma", "first reader")
    assert library.shelf() == []


def test_a_book_is_lent_only_once():
    assert library.lend("Emma", "first reader")
    assert not library.lend("Emma", "second reader")
