"""Which pixels: the masks of boxes, from SAM, and label maps, from the dense features."""
