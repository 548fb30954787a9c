import board

before = board.texts()
assert board.add("   ") == 400, "a blank note was accepted"
assert board.texts() == before, "the board changed"
