"""Synground measured beside other detectors."""
