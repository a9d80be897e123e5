import os
import sys

from support import PACKAGE, ROOT

sys.path[:0] = [str(PACKAGE.parent), str(ROOT / "tests" / "peers")]
os.environ["PYTHONPATH"] = str(PACKAGE.parent)
