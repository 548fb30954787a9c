"""Puts the board at the given address back to its baseline."""

import sys
from urllib.request import urlopen

urlopen(f"{sys.argv[1]}/api/reset", data=b"", timeout=10).close()
