"""A trained policy outside training: acting in an env, on video, and as ONNX."""
