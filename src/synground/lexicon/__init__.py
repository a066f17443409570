"""Concepts and the words for them: the file, its index, and SEViC's way to make one."""
