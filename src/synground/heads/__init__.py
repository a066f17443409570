"""The small trained parts between the towers and the scores. They run in NumPy on any device."""
