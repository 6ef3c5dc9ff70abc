"""A cheap embedder, and a scan of a folder's bytes."""

import hashlib
import json
import subprocess
import sys

import numpy as np

# Another process: opening a database's file in this one would drop its lock.
_SCAN = """
import json, pathlib, sys
root, needle = pathlib.Path(sys.argv[1]), bytes.fromhex(sys.argv[2])
def holds(file):
    try:
        return file.is_file() and needle in file.read_bytes()
    except FileNotFoundError:
        return False
print(json.dumps([str(file.relative_to(root)) for file in root.rglob("*") if holds(file)]))
"""


class HashEmbedder:
    name, dimensions = "hash", 16

    def __init__(self):
        self.embedded = 0

    def embed(self, texts):
        self.embedded += len(texts)
        return [self.embed_query(text)[None] for text in texts]

    def embed_query(self, text):
        vector = np.frombuffer(hashlib.md5(text.encode()).digest(), np.int8).astype(np.float32)
        return vector / np.linalg.norm(vector)


def files_holding(folder, needle):
    needle = needle.encode() if isinstance(needle, str) else needle
    scan = [sys.executable, "-IS", "-c", _SCAN, str(folder), needle.hex()]
    return json.loads(subprocess.run(scan, capture_output=True, check=True).stdout)
