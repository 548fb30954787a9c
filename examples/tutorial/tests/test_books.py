import library


def test_a_new_book_is_on_the_shelf():
    library.add("Dracula")
    assert library.shelf() == ["Dracula", "Emma"]


def test_the_shelf_is_in_order():
    library.add("Walden")
    library.add("Beowulf")
    assert library.shelf() == ["Beowulf", "Emma", "Walden"]
