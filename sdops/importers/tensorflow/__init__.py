"""The importer for TensorFlow's GraphDef. docs/tensorflow.md says how to map another op."""
