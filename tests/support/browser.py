"""A user who opens a URL and agrees to everything. `BROWSER` names it for Python's `webbrowser`."""

import shlex
import sys
import urllib.request

BROWSER = shlex.join([sys.executable, "-I", "-S", __file__, "%s"])

if __name__ == "__main__":
    print("A browser may write anything to its stdout.")
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1], timeout=60)
