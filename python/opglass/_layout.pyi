# The build writes this module. The paths are relative to the package.
COMMAND: str
LIBRARY: str
