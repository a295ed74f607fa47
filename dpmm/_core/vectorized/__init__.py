"""Sources that are compiled once per instruction set, into `dpmm._core.compiled.NAME`."""
