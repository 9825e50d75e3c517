"""A folder laid out as Hugging Face's cache is."""

import os


def cached_like_hugging_face(folder, cache):
    """Copy a folder's files to `cache`/blobs, and give a snapshot folder of links to them."""
    snapshot = cache / "snapshots" / "main"
    (cache / "blobs").mkdir(parents=True)
    for number, path in enumerate(each for each in folder.rglob("*") if each.is_file()):
        blob, link = cache / "blobs" / str(number), snapshot / path.relative_to(folder)
        blob.write_bytes(path.read_bytes())
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(blob, link.parent))
    return snapshot
