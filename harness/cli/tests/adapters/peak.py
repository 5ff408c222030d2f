"""Runs a command, and writes the most memory that any of its processes held, in KiB."""

import resource
import subprocess
import sys
from pathlib import Path

status = subprocess.run(sys.argv[1:], check=False).returncode
Path("peak").write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(status)
