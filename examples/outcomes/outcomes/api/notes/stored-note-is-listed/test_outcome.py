import board

assert board.add("Book the café") == 201, "the note was refused"
assert "Book the café" in board.texts(), f"the board holds only {board.texts()}"
