"""Reads back what a report holds."""

import base64
import json
import re
import zlib


def unpacked(path, name):
    return zlib.decompress(
        base64.b64decode(re.search(f'<script id="{name}"[^>]*>([^<]*)', path.read_text())[1])
    )


def contents_of(path):
    return json.loads(unpacked(path, "contents"))
