"""Run the small networks that panocli trains, from their ONNX files: arrays in, arrays out."""
