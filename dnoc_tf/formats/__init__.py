"""Users' files: photos, captions, labels and detections. Nothing here needs TensorFlow."""
