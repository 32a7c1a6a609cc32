"""`vf-tui`, with its arguments as JSON on stdin: on a command line anyone could read a header."""

import json
import sys

from vf_tui.cli.main import main

if __name__ == "__main__":
    sys.argv[1:] = json.load(sys.stdin)
    main()
