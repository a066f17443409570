"""OV-VG's losses, and its network on Grounding DINO."""
