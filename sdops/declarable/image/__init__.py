"""Colours, resizing, warping and boxes."""
