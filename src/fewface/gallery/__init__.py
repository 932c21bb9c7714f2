"""Using a method: a gallery file of enrolled people, and answers for new photos."""
