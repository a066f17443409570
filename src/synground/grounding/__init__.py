"""Sentences and captions on an encoded photo: reasoning over boxes, and the OV-VG network."""
