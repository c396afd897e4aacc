"""Starts the driver. Any Python must be able to parse this, to be told that it is too old."""

import sys

if sys.version_info[:2] < (3, 10):
    sys.exit(97)

import os

loaded, path = set(sys.modules), sys.path[:]
sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
try:
    main = __import__("_loopdbg").load()
except OSError as error:
    if error.errno != 24:  # Too many open files.
        raise
    sys.exit(98)
sys.path[:] = path
main(loaded)
