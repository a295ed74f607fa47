"""Fast tests of one module or function, with no commands or subprocesses."""
