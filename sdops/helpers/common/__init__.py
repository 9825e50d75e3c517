"""The parts of the helpers that both platforms share."""
