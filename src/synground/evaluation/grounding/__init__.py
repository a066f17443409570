"""The grounding benchmarks: referring expressions as in OV-VG, and captions as in OV-PL."""
