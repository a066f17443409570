"""The F-ViT stage: box and mask heads on a frozen tower, trained on base classes."""
