"""Code that the TensorFlow and ONNX importers share."""
