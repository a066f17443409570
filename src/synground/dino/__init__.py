"""Grounding DINO (arXiv 2303.05499) through transformers, with the modules of OV-VG."""
