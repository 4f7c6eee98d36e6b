"""One reader for each format of detections. `reading.read` tells them apart."""
