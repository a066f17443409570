"""Results out: the `Found` class and its pictures."""
