"""Ways to run the towers: an int8 ONNX graph on the CPU, or PyTorch on any device."""
