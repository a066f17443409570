"""The neural networks, in PyTorch. Only building a model or running it in float imports them."""
