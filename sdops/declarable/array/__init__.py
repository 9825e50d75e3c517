"""Creating, reshaping, indexing, joining and searching arrays."""
