"""Image ops: colour conversion, resizing, warping and ops on bounding boxes."""
