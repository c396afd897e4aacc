"""Starts the driver. Any Python must be able to parse this, to be told that it is too old."""

import sys

if sys.version_info[:2] < (3, 10):
    sys.exit(97)

from _loopdbg.script import main

main()
