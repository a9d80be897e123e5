"""Where the rest of Opglass is."""

import os

from . import _layout

PACKAGE = os.path.dirname(os.path.abspath(__file__))
COMMAND = os.path.normpath(os.path.join(PACKAGE, _layout.COMMAND))
LIBRARY = os.path.normpath(os.path.join(PACKAGE, _layout.LIBRARY))
