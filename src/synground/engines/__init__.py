"""What a `Model` runs on: our towers, or Grounding DINO."""
